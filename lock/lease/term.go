package lease

import (
	"hash/crc32"
	"strings"
	"time"
)

// TermNoteName names the one note that the election itself relies on.
const TermNoteName NoteName = "term"

// ExtendedFormat is the "v" of a note that has keys beyond those of its first format.
const ExtendedFormat = 2

// ridingFormat is the "v" of a term's note that has a short duration.
const ridingFormat = 3

// A TermNote ties a Lease's spec to one acquisition by leaderexec.
type TermNote struct {
	Format  int    `json:"v"`
	Nonce   string `json:"nonce"`
	Seconds int32  `json:"duration"`
	// Short is set if the holder rides out outages. It is then its usual duration, and Seconds the long one.
	Short       int32 `json:"short,omitempty"`
	Transitions int32 `json:"transitions"`
	Acquired    Stamp `json:"acquired"`
	// HolderSum tells a holder that was written by hand from the term's own.
	HolderSum uint32 `json:"holderSum"`
	// Closed is set once the outcome is in the other notes.
	Closed   bool   `json:"closed,omitempty"`
	Released bool   `json:"released,omitempty"`
	Priority string `json:"priority,omitempty"`
	Once     bool   `json:"once,omitempty"`
	// Guarded is set once the term's guard has renewed the Lease.
	Guarded bool `json:"guarded,omitempty"`
	// Hold is set if the release left the holder in the spec; see MakeHold.
	Hold bool `json:"reserved,omitempty"`
	About
}

// About tells people who holds a Lease, and why.
type About struct {
	Message string `json:"message,omitempty"`
	User    string `json:"user,omitempty"`
	Host    string `json:"host,omitempty"`
}

// Signature is " by USER@HOST: MESSAGE", with the parts that are known.
func (a About) Signature() (text string) {
	if a.Host != "" {
		text = " by " + a.User + "@" + a.Host
	}
	if a.Message != "" {
		text += ": " + a.Message
	}
	return text
}

// NewTermNote describes an acquiring write's spec.
func NewTermNote(nonce string, spec Spec, about About) TermNote {
	return TermNote{
		Format: NoteFormat, Nonce: nonce, About: about,
		Seconds: spec.Seconds, Transitions: spec.Transitions, Acquired: spec.Acquired, HolderSum: holderSum(spec.Holder),
	}
}

// RideOut marks the term of a holder that rides out outages.
func (t *TermNote) RideOut(short time.Duration) {
	t.Format, t.Short = ridingFormat, int32(short/time.Second)
}

// ShortDuration is what counts as one lease duration for this term, except where safety needs the stated one.
func (t TermNote) ShortDuration() time.Duration {
	if t.Short > 0 {
		return time.Duration(t.Short) * time.Second
	}
	return time.Duration(t.Seconds) * time.Second
}

// Shorten turns a tenure into the time within which a live holder renews.
func (t TermNote) Shorten(tenure time.Duration, spec Spec) time.Duration {
	if t.Short > 0 && t.Describes(spec) {
		return min(tenure, t.ShortDuration())
	}
	return tenure
}

// Term returns the note of the last leaderexec term, and whether that is the
// term of the present holder. Stock clients keep our notes when they take over.
func (r Record) Term() (term TermNote, current bool) {
	term = ReadNote[TermNote](r.Notes, TermNoteName)
	return term, term.Describes(r.Spec)
}

// Open reports whether there is a term, and it has not been released.
func (t TermNote) Open() bool { return t.Nonce != "" && !t.Released }

// Describes reports whether spec's holder is this term's.
func (t TermNote) Describes(spec Spec) bool {
	return t.Open() && t.matches(spec)
}

func (t TermNote) matches(spec Spec) bool {
	return spec.Holder != "" && t.Transitions == spec.Transitions && t.Acquired == spec.Acquired && t.HolderSum == holderSum(spec.Holder)
}

// Blanked reports whether someone has removed this term's holder from spec, and put in no other.
func (t TermNote) Blanked(spec Spec) bool {
	return t.Open() && spec.Holder == "" && spec.Transitions == t.Transitions
}

// Vacate leaves the holder absent, because Java clients wait out an empty one, and the duration 1 for those that wait anyway.
func Vacate(r *Record, now time.Time) {
	r.Spec.Holder, r.Spec.Seconds, r.Spec.Renewed = "", 1, StampOf(now)
}

// MakeHold rewrites a released term's spec so that other electors go on seeing a holder, for the given time.
func MakeHold(r *Record, d time.Duration, now time.Time) {
	// No live holder has renewed before it acquired, so no note alone can make its spec pass for this.
	r.Spec.Seconds, r.Spec.Acquired, r.Spec.Renewed = int32((d+time.Second-1)/time.Second), StampOf(now), StampOf(now)-1
	AmendNote(r.Notes, TermNoteName, func(t *TermNote) {
		t.Format, t.Hold, t.Seconds, t.Acquired = max(t.Format, ExtendedFormat), true, r.Spec.Seconds, r.Spec.Acquired
	})
}

// IsHold reports whether spec is the very one that MakeHold wrote with this note. There is no job behind it.
func (t TermNote) IsHold(spec Spec) bool {
	return t.Released && t.Hold && spec.Renewed == spec.Acquired-1 && t.Seconds == spec.Seconds && t.matches(spec)
}

func holderSum(holder string) uint32 { return crc32.ChecksumIEEE([]byte(holder)) }

// BelongsTo reports whether the term is of the Election with the given ID.
func (t TermNote) BelongsTo(candidate string) bool {
	rest, found := strings.CutPrefix(t.Nonce, candidate)
	return found && strings.HasPrefix(rest, ".")
}

// A RunResult says how a run went.
type RunResult string

// The results. All but NotRun are stored.
const (
	NotRun      RunResult = ""
	Started     RunResult = "started"
	Succeeded   RunResult = "succeeded"
	Failed      RunResult = "failed"
	Interrupted RunResult = "interrupted"
)

// ExitInterrupted is the exit status of an interrupted run that has no failure of its own.
const ExitInterrupted = 75

// A Reason is why a term ended. It is empty for an acquisition that began none.
type Reason string

// The reasons, as hooks, metrics and the history name them.
const (
	Exited     Reason = "exited"
	Signalled  Reason = "signal"
	OutOfTime  Reason = "max-run"
	Lost       Reason = "lost"
	Preempted  Reason = "preempted"
	StepDown   Reason = "step-down"
	Unhealthy  Reason = "unhealthy"
	HookFailed Reason = "hook-failed"
	// Died is for a term whose holder never gave a reason.
	Died Reason = "died"
)

// An Outcome is what a term leaves on its Lease.
type Outcome struct {
	Reason Reason
	Result RunResult
	Exit   int
	// Faulty is set if the term failed, as opposed to being ended from outside.
	Faulty bool
}

// Abandoned is the outcome of a term whose holder never wrote one.
var Abandoned = Outcome{Reason: Died, Result: Interrupted, Exit: ExitInterrupted, Faulty: true}

// A Closing is the end of a term, for those who keep notes on it.
type Closing struct {
	Term    TermNote
	Outcome Outcome
	// At is when it is recorded. The job is gone by then, which it need not be at End.
	At time.Time
	// Spec is the term's last, or zero if another elector or a person has replaced that.
	Spec Spec
}

// End is when the term ended. For a holder that died, that is its last renewal.
func (c Closing) End() time.Time {
	if c.Outcome.Reason == Died && c.Spec.Renewed != 0 {
		return c.Spec.Renewed.Time()
	}
	return c.At
}

// Close has record write a term's outcome into r's notes, once, and makes any further change to its note.
func Close(r Record, outcome Outcome, at time.Time, record func(Closing, Notes), further func(*TermNote)) {
	term := ReadNote[TermNote](r.Notes, TermNoteName)
	if term.Nonce != "" && !term.Closed {
		if !term.matches(r.Spec) {
			r.Spec = Spec{}
		}
		record(Closing{term, outcome, at, r.Spec}, r.Notes)
	} else if further == nil {
		return
	}
	AmendNote(r.Notes, TermNoteName, func(t *TermNote) {
		t.Closed = t.Nonce != ""
		if further != nil {
			further(t)
		}
	})
}
