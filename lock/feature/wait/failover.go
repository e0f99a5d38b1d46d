package wait

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
)

// A AfterFailover is the feature.
type AfterFailover struct {
	lock.Base
	// TrustedFrom says when a term may begin. Neither it nor Warn may block.
	TrustedFrom func() clock.Instant
	Warn        func(string)

	warnedOf clock.Instant
}

// Waiting implements [election.Feature].
func (w *AfterFailover) Waiting(v election.View) election.Advice {
	from := w.TrustedFrom()
	if !v.Known || from <= v.Now.Mono {
		return election.Advice{}
	}
	if from > w.warnedOf && !v.Held() {
		w.warnedOf = from
		w.Warn(fmt.Sprintf("a failover of the store may have lost a term on Lease %q; waiting %v for its job to end",
			v.Name, from.Sub(v.Now.Mono).Round(time.Second)))
	}
	return election.Advice{NotBefore: from}
}
