package kube

import (
	"slices"
	"sync"
)

// maxWarnings limits the memory and log lines that a server can cause by varying its warnings.
const maxWarnings = 32

// warnings passes each distinct warning to [Options.Warn] once.
type warnings struct {
	warn func(string)

	mu   sync.Mutex
	seen []string
}

func (w *warnings) warnOnce(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.warn == nil || len(w.seen) >= maxWarnings || slices.Contains(w.seen, text) {
		return
	}
	w.seen = append(w.seen, text)
	w.warn(text)
}

// HandleWarningHeader implements client-go's rest.WarningHandler.
func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	w.warnOnce("the server warns: " + text)
}
