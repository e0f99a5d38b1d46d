package notify

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"leaderexec/internal/printable"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/output"
)

// A Report describes a term, or all tries of a key or tick.
type Report struct {
	// Lease is the value of LEADER_LEASE.
	Lease string
	// RunID is the same for the start and the end, even if different candidates report those.
	RunID string
	// Key is the key or tick, if there is one, and Tries counts its starts.
	Key   string
	Tries int

	// The remaining fields are not set for a start.

	Holder string
	Failed bool
	Reason lease.Reason
	Exit   int
	Cause  string
	// Env is the term's environment, as far as it is known.
	Env []string
	// Output is nil if it was not captured, or IsSecondHand is set.
	Output *output.Recording
	// IsSecondHand is set if another process ran the job.
	IsSecondHand bool
}

// A Destination receives reports. Its methods must not block.
type Destination interface {
	Started(Report)
	Ended(Report)
}

// runID returns a UUID that depends only on the parts.
func runID(parts ...string) string {
	hash := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	hash[6] = hash[6]&0x0f | 0x40 // Monitors may check the version and the variant.
	hash[8] = hash[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", hash[:4], hash[4:6], hash[6:8], hash[8:10], hash[10:16])
}

// summary says what has failed, where and why. Its first line can stand alone.
func (r Report) summary() string {
	lines := []string{fmt.Sprintf("%s failed on %s: %s", r.Lease, r.Holder, r.Cause)}
	switch {
	case r.Tries > 1:
		lines = append(lines, fmt.Sprintf("This was the run of %s, after %d tries.", r.Key, r.Tries))
	case r.Key != "":
		lines = append(lines, fmt.Sprintf("This was the run of %s.", r.Key))
	}
	if r.IsSecondHand {
		lines = append(lines, fmt.Sprintf("Its output is in the log of %s.", r.Holder))
	}
	for i, line := range lines {
		lines[i] = printable.Escape(line) + "\n"
	}
	return strings.Join(lines, "")
}

// text returns the summary, and up to the given number of the last bytes of output.
func (r Report) text(outputLength int) string {
	return joinParagraphs(r.summary(), r.Output.Tail(outputLength))
}

// joinParagraphs leaves out the empty ones, and ends each of the others with a newline.
func joinParagraphs(paragraphs ...string) string {
	var kept []string
	for _, paragraph := range paragraphs {
		if paragraph != "" {
			kept = append(kept, strings.TrimSuffix(paragraph, "\n")+"\n")
		}
	}
	return strings.Join(kept, "\n")
}
