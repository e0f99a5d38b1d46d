package queue

import (
	"fmt"
	"strings"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// SequenceName is the name of the annotation that has the highest sequence number.
// "leaderexec forget" accepts it as a key.
const SequenceName = "sequence"

// HighestSequence describes the deploy with the highest sequence number that has held the Lease.
type HighestSequence struct {
	Format   lease.Format `json:"v"`
	Highest  uint64       `json:"highest"`
	Identity string       `json:"who"`
}

var sequenceAnnotation = lease.Annotation[HighestSequence]{Name: SequenceName}

// HighestOf returns the zero value if no deploy with a sequence number has held the Lease.
func HighestOf(annotations lease.Annotations) HighestSequence {
	return sequenceAnnotation.Read(annotations)
}

// Sequence is the feature that gives up if a higher sequence number has held the Lease.
// It also applies to the steps that resume a hold, which skip the queue.
type Sequence struct {
	election.Base
	Number uint64
}

// Waiting implements [election.Feature].
func (s Sequence) Waiting(v election.View) election.Advice {
	stored := HighestOf(v.Record.Annotations)
	if stored.Highest > s.Number {
		return election.Advice{GiveUp: higherSequenceError(v, stored.Identity, stored.Highest)}
	}
	return election.Advice{}
}

func higherSequenceError(v election.View, identity string, number uint64) error {
	return fmt.Errorf("%w: superseded by %s, which has the higher sequence %d for Lease %q",
		election.ErrBusy, identity, number, v.Name)
}

// Acquiring records the number.
func (s Sequence) Acquiring(v election.View, _ *lease.TermInfo, annotations lease.Annotations) {
	sequenceAnnotation.Amend(annotations, func(stored *HighestSequence) {
		stored.Highest = s.Number
		stored.Identity = lease.Clip(v.Identity, maxIdentityLength)
	})
}

// Forget resets the sequence if the key is [SequenceName], and otherwise does nothing.
func Forget(key string) edit.Edit {
	return func(v election.View) edit.Step {
		hasSequence := v.Record.Exists() && sequenceAnnotation.Text(v.Record.Annotations) != ""
		if !hasSequence || !strings.EqualFold(key, SequenceName) {
			return edit.Finish(nil)
		}
		return edit.Step{Amend: sequenceAnnotation.Delete}
	}
}
