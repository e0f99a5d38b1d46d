package notice

import (
	"time"
	"unicode/utf8"

	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

const (
	// KeptLength is how many of the last bytes of output --keep-output stores.
	KeptLength = 2 << 10
	// maxStoredLength allows for escapes.
	maxStoredLength = 2 * KeptLength
)

var outputAnnotation = lease.Annotation[Output]{Name: "output", MaxLength: 8 << 10}

// An Output is the end of what the latest failed run printed.
type Output struct {
	Format lease.Format `json:"v"`
	Text   string       `json:"text"`
	Holder string       `json:"holder"`
	// At is when the run ended, in Unix seconds.
	At int64 `json:"at"`
	// Transitions is that of the run's term. It orders the runs, whatever their hosts' clocks say.
	Transitions int32 `json:"transitions"`
}

// OutputOf returns the zero Output if the Lease has none.
func OutputOf(r lease.Record) Output { return outputAnnotation.Read(r.Annotations) }

// KeepOutput returns an Edit that stores the output of a failed term, given the Lease as that term
// acquired it. It follows the release, so that it cannot delay that.
func KeepOutput(acquired lease.Record, text string, ended time.Time) edit.Edit {
	for lease.StoredLength(text) > maxStoredLength {
		_, size := utf8.DecodeRuneInString(text)
		text = text[size:]
	}
	own := Output{
		Format:      lease.FirstFormat, // As it will be read back, since the two are compared.
		Text:        text,
		Holder:      acquired.Spec.Holder,
		At:          ended.Unix(),
		Transitions: acquired.Spec.Transitions,
	}
	return func(v election.View) edit.Step {
		stored := OutputOf(v.Record)
		// A count that is above the Lease's own is from before the count was reset.
		hasLater := stored.Transitions > own.Transitions && stored.Transitions <= v.Record.Spec.Transitions
		if stored == own || hasLater || !v.Record.Exists() {
			return edit.Finish(nil)
		}
		return edit.Step{Amend: func(annotations lease.Annotations) { outputAnnotation.Write(annotations, own) }}
	}
}
