package pause

import "time"

// startAllowance extends a pause backwards. A run that was due shortly before the pause may still
// have been waiting for the Lease when the pause began.
const startAllowance = time.Minute

// Skips reports whether a run that was due to start at the given time is skipped. That is so if it
// falls within this pause, or may have fallen within an earlier one, of which only the end is known.
func (p Pause) Skips(start time.Time) bool {
	due := start.UnixMilli()
	if due < p.PreviousEnd {
		return true
	}
	if !p.hasBegun() || due < p.Since-startAllowance.Milliseconds() {
		return false
	}
	return !p.hasEnd() || due < p.Until
}

// Overlaps is like [Pause.Skips], for a run that may start at any time in the given period.
func (p Pause) Overlaps(start, end time.Time) bool {
	beganInPeriod := start.UnixMilli() <= p.Since && p.Since < end.UnixMilli()
	return p.Skips(start) || beganInPeriod
}
