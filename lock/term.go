package lock

import (
	"hash/crc32"
	"strings"
	"time"
)

// Term is the note that ties a Lease's spec to one acquisition by leaderexec.
type Term struct {
	Format      int    `json:"v"`
	Nonce       string `json:"nonce"`
	Seconds     int32  `json:"duration"`
	Transitions int32  `json:"transitions"`
	Acquired    Stamp  `json:"acquired"`
	// HolderSum tells a holder that was written by hand from the term's own.
	HolderSum uint32 `json:"holderSum"`
	// Closed is set once the outcome is in the other notes.
	Closed   bool   `json:"closed,omitempty"`
	Released bool   `json:"released,omitempty"`
	Priority string `json:"priority,omitempty"`
	Once     bool   `json:"once,omitempty"`
	// Guarded is set once the term's guard has renewed the Lease.
	Guarded bool `json:"guarded,omitempty"`
	About
}

// About tells people who holds a Lease, and why.
type About struct {
	Message string `json:"message,omitempty"`
	User    string `json:"user,omitempty"`
	Host    string `json:"host,omitempty"`
}

// Term returns the note of the last leaderexec term, and whether that is the
// term of the present holder. Stock clients keep our notes when they take over.
func (r Record) Term() (term Term, current bool) {
	term = readNote[Term](r.Notes, termNote)
	return term, term.describes(r.Spec)
}

func (t Term) open() bool { return t.Nonce != "" && !t.Released }

func (t Term) describes(spec Spec) bool {
	return t.open() && spec.Holder != "" && t.Transitions == spec.Transitions && t.Acquired == spec.Acquired &&
		t.HolderSum == holderSum(spec.Holder)
}

func holderSum(holder string) uint32 { return crc32.ChecksumIEEE([]byte(holder)) }

func (t Term) belongsTo(candidate string) bool { return strings.HasPrefix(t.Nonce, candidate+".") }

// A Result says how a run went.
type Result string

// The results. All but NotRun are stored.
const (
	NotRun      Result = ""
	Started     Result = "started"
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"
	Interrupted Result = "interrupted"
)

// ExitInterrupted is the exit status of an interrupted run that has no failure of its own.
const ExitInterrupted = 75

// An Outcome is what a term leaves on its Lease.
type Outcome struct {
	Result Result
	Exit   int
	// Faulty counts against the term's priority.
	Faulty bool
}

// abandoned is the outcome of a term whose holder never wrote one.
var abandoned = Outcome{Result: Interrupted, Exit: ExitInterrupted, Faulty: true}

// closeTerm writes an outcome into the notes, once. It goes by the term's note
// and not by flags, because a dead holder's term is closed by whoever comes next.
func closeTerm(r *Record, outcome Outcome, wall time.Time) {
	term, _ := r.Term()
	if term.Nonce == "" || term.Closed {
		return
	}
	if term.Once {
		closeRuns(r.Notes, term, outcome, wall)
	}
	if term.Priority != "" && outcome.Faulty {
		noteFailure(r.Notes, term.Priority, time.Duration(term.Seconds)*time.Second, wall)
	}
	amendNote(r.Notes, termNote, func(t *Term) { t.Closed = true })
}

// releasable reports whether the Lease is still that of one of the candidate's terms.
func releasable(s Sight, candidate string) bool {
	spec := s.Record.Spec
	blanked := s.Term.open() && spec.Holder == "" && spec.Transitions == s.Term.Transitions
	return s.Record.Exists() && s.Term.belongsTo(candidate) && (s.Current || blanked)
}

// release frees r. The holder is absent, because Java clients wait out an empty
// one, and the duration is 1 for those that wait anyway.
func release(r *Record, outcome Outcome, wall time.Time) {
	closeTerm(r, outcome, wall)
	amendNote(r.Notes, termNote, func(t *Term) { t.Released = true })
	r.Spec.Holder, r.Spec.Seconds, r.Spec.Renewed = "", 1, StampOf(wall)
}
