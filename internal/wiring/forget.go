package wiring

import (
	"leaderexec/lock/edit"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
)

// Forget is the edit for "leaderexec forget". The key may be a --once key, a period, a revision or
// the word "sequence", so each of those features is asked to forget it.
func Forget(key string) edit.Edit {
	return edit.Each(runs.Forget(key), schedule.Forget(key), rollout.Forget(key), queue.Forget(key))
}
