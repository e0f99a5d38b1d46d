package lease

// The notes that remember runs: of keys, and of periods.
const (
	KeysNote    NoteName = "keys"
	PeriodsNote NoteName = "periods"
)

// A Run is what a Lease remembers of one key or period.
type Run struct {
	// Key is the user's, or the start of the period in RFC 3339.
	Key    string    `json:"key"`
	Result RunResult `json:"result"`
	Exit   int       `json:"exit,omitempty"`
	Tries  int       `json:"tries"`
	At     int64     `json:"at"` // Unix seconds of the last change.
	By     string    `json:"by,omitempty"`
	// Deaths counts the runners of a period that have died.
	Deaths int `json:"deaths,omitempty"`
	// Command tells the commands of a period's candidates apart.
	Command string `json:"command,omitempty"`
	// FailedAt is when a run of the key last failed, in Unix milliseconds.
	FailedAt int64 `json:"failedAt,omitempty"`
	// Nonce names the term, while the Result is Started.
	Nonce string `json:"nonce,omitempty"`
}

// Keys returns the runs of --once, oldest first.
func (r Record) Keys() []Run { return ReadRuns(r, KeysNote) }

// Periods returns the runs of --once-per, oldest first.
func (r Record) Periods() []Run { return ReadRuns(r, PeriodsNote) }

// ReadRuns shows a run as interrupted if its term ended without a word.
func ReadRuns(r Record, name NoteName) []Run {
	var list []Run
	for _, entry := range ReadNote[struct {
		List []Run `json:"runs"`
	}](r.Notes, name).List {
		if entry.Result == Started {
			if term, _ := r.Term(); entry.Nonce != term.Nonce || !term.Open() || term.Closed {
				entry.Result, entry.Exit, entry.Nonce = Interrupted, ExitInterrupted, ""
			}
		}
		list = append(list, entry)
	}
	return list
}
