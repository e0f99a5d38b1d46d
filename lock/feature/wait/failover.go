package wait

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
)

// AfterFailover is the feature that delays a candidate while its store may have lost writes.
// The store itself refuses an early acquisition. This keeps the refusal from counting as a
// failure, and tells the user about the wait.
type AfterFailover struct {
	election.Base
	// TrustedFrom returns when a term may begin. Neither it nor Warn may block.
	TrustedFrom func() clock.Instant
	Warn        func(string)

	// warnedAbout is the end of the last wait that was logged.
	warnedAbout clock.Instant
}

// Waiting implements [election.Feature].
func (w *AfterFailover) Waiting(v election.View) election.Advice {
	trustedFrom := w.TrustedFrom()
	if !v.Known || trustedFrom <= v.Now.Mono {
		return election.Advice{}
	}
	if trustedFrom > w.warnedAbout && !v.Held() {
		w.warnedAbout = trustedFrom
		w.Warn(fmt.Sprintf("a failover of the store may have lost a term on Lease %q; waiting %v for its job to end",
			v.Name, trustedFrom.Sub(v.Now.Mono).Round(time.Second)))
	}
	return election.Advice{NotBefore: trustedFrom}
}
