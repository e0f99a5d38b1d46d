package lease

import "time"

// longestAnnotation records the most that a growing term may state. A failover can lose the writes
// that stated the real duration, or the whole term, so the annotation outlives each term.
var longestAnnotation = Annotation[longestDuration]{Name: "longest", MaxLength: 1 << 10}

type longestDuration struct {
	Format  Format `json:"v"`
	Seconds int32  `json:"duration"`
}

// maxLongest is more than any release states. It limits the harm of an edit by hand.
const maxLongest = 24 * time.Hour

// Longest returns the duration to assume for a term whose latest writes may have been lost,
// or 0 if no term on this Lease grows.
func (r Record) Longest() time.Duration {
	seconds := longestAnnotation.Read(r.Annotations).Seconds
	return min(time.Duration(max(seconds, 0))*time.Second, maxLongest)
}

// RaiseLongest raises [Record.Longest] to the most that a term with this Timing may state.
// It returns nil if such a term does not grow.
func RaiseLongest(timing Timing) Amendment {
	if !timing.Grows {
		return nil
	}
	seconds := int32(timing.Stated().Lease / time.Second)
	return func(annotations Annotations) {
		longestAnnotation.Amend(annotations, func(longest *longestDuration) {
			longest.Seconds = max(longest.Seconds, seconds)
		})
	}
}

// ResetLongest makes [Record.Longest] 0. Call it only in an acquiring write, when no job is running.
func ResetLongest(annotations Annotations) { longestAnnotation.Delete(annotations) }
