package supervisor

import (
	"os"
	"path/filepath"
	"strings"
)

// memoryKills returns how many processes the out-of-memory killer has killed in this process's cgroup,
// which the job shares. It returns "" if that is not known.
func memoryKills() string {
	if cgroup := textAfter("/proc/self/cgroup", ":memory:"); cgroup != "" { // Only cgroup v1 has such a line.
		return textAfter(filepath.Join("/sys/fs/cgroup/memory", cgroup, "memory.oom_control"), "\noom_kill ")
	}
	cgroup := textAfter("/proc/self/cgroup", "0::")
	return textAfter(filepath.Join("/sys/fs/cgroup", cgroup, "memory.events"), "\noom_kill ")
}

// textAfter returns what follows a marker in a file, up to the end of its line, or "".
func textAfter(path, marker string) string {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), marker)
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
