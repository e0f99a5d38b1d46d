package lease

import (
	"maps"
	"time"
)

// A Record is one version of a Lease.
type Record struct {
	Name string
	// Namespace is set only by a Store that spans several.
	Namespace string
	// Version grows with every write, even across a deletion. It is 0 for a missing Lease.
	Version uint64
	// UID distinguishes a Lease from a deleted one of the same name. Not every Store has it.
	UID         string
	Spec        Spec
	Annotations Annotations
	// Strategy is set on a Lease whose holder the API server chooses.
	Strategy string
	// Original is what the Store read, so that a write preserves the fields of other programs.
	Original Original
}

// Original is a Store's own form of a Record. Treat it as immutable.
type Original interface{ StoredForm() }

// Spec is the part of a Lease that every elector understands.
type Spec struct {
	Holder      string // Empty when there is none.
	Seconds     int32
	Acquired    Stamp
	Renewed     Stamp
	Transitions int32
}

// Duration is how long the Lease lasts without a renewal.
func (s Spec) Duration() time.Duration { return time.Duration(s.Seconds) * time.Second }

// A Stamp is a wall time at a Lease's precision, in microseconds from the
// Unix epoch. Zero means absent.
type Stamp int64

// StampOf converts a time.
func StampOf(t time.Time) Stamp {
	if t.IsZero() {
		return 0
	}
	return Stamp(t.UnixMicro())
}

// Time converts a Stamp, to UTC.
func (s Stamp) Time() time.Time {
	if s == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(s)).UTC()
}

// Exists reports whether the Store has this Lease.
func (r Record) Exists() bool { return r.Version != 0 }

// Editable returns a copy of r whose Annotations may be changed.
func Editable(r Record) Record {
	annotations := make(Annotations, len(r.Annotations)+1)
	maps.Copy(annotations, r.Annotations)
	r.Annotations = annotations
	return r
}

// Tenure returns how long a rival must see r unchanged before it may acquire the Lease.
// That is 0 for a free Lease, and fallback for a holder that states no duration.
func (r Record) Tenure(fallback time.Duration) time.Duration {
	term, _ := r.Term()
	return Tenure(r, term, fallback)
}

// Tenure is [Record.Tenure] for a caller that has already parsed the term's annotation.
func Tenure(r Record, term TermInfo, fallback time.Duration) time.Duration {
	var tenure time.Duration
	if r.Spec.Holder != "" && !term.IsHold(r.Spec) {
		tenure = r.Spec.Duration()
		if tenure <= 0 {
			tenure = fallback
		}
	}
	// Editing the spec by hand does not stop the last holder's job, so its duration still applies.
	nobodyAcquiredSince := term.Transitions == r.Spec.Transitions || r.Spec == Spec{}
	if term.Open() && nobodyAcquiredSince {
		tenure = max(tenure, time.Duration(term.Seconds)*time.Second)
	}
	return tenure
}

// LooksLive reports whether the last renewal is within tenure of the given wall time.
// It compares two hosts' clocks, so it is used only for messages and for giving up a wait,
// and never to free a Lease.
func (r Record) LooksLive(tenure time.Duration, wall time.Time) bool {
	return tenure > 0 && wall.Sub(r.Spec.Renewed.Time()).Abs() <= tenure
}

// HoldEnds reports whether the holder is only a hold, and when that hold ends.
func (r Record) HoldEnds() (until time.Time, isHold bool) {
	if !r.Spec.hasHoldMark() || !r.Exists() {
		return time.Time{}, false
	}
	term, _ := r.Term()
	if !term.IsHold(r.Spec) {
		return time.Time{}, false
	}
	return r.Spec.Acquired.Time().Add(r.Spec.Duration()), true
}

// Describe says who holds the Lease, since when and why. The text follows "the Lease is".
func (r Record) Describe() string {
	if r.Spec.Holder == "" {
		return "still in use by its last holder"
	}
	text := "held by " + r.Spec.Holder
	term, current := r.Term()
	until, isHold := r.HoldEnds()
	termIsHolders := current || isHold
	if termIsHolders && term.Host != "" {
		text += " (" + term.User + "@" + term.Host + ")"
	}
	if r.Spec.Acquired != 0 {
		text += " since " + r.Spec.Acquired.Time().Format(time.RFC3339)
	}
	if isHold {
		text += " until " + until.Format(time.RFC3339)
	}
	if termIsHolders && term.Message != "" {
		text += ": " + term.Message
	}
	return text
}
