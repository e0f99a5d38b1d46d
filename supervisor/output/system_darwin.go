package output

import "os"

// resizePipe does nothing, because macOS has no way to do that.
func resizePipe(*os.File, int) {}
