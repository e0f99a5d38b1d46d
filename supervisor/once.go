package supervisor

import "leaderexec/lock"

// FailIfInterrupted keeps a run that was cut short from passing for a success.
func FailIfInterrupted(_ *Term, result *Result) {
	if result.Run != lock.Succeeded && result.Exit == 0 {
		result.Exit = ExitEnded
	}
}

// RecordOutcome writes the outcome now instead of with the release, so that a
// hook that hangs or crashes cannot lose it.
func RecordOutcome(t *Term, result *Result) {
	t.campaign.Conclude(result.outcome())
	for t.Held() && !t.status.Recorded {
		t.step(nil)
	}
	if t.status.Recorded {
		return
	}
	// Only the release can carry it now.
	for t.campaign.Leave(result.outcome()); t.status.Phase != lock.Done; {
		t.step(nil)
	}
}
