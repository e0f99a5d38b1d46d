package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock"
	"leaderexec/supervisor/guard"
)

// termsVariable lists the terms that a process runs under, as "PID:digest" words.
const termsVariable = "LEADER_TERMS"

// A Nest lets a job's own leaderexec calls recognise the terms around them.
type Nest struct {
	// Place names the store and namespace.
	Place func() string
	// Key names what --once or --once-per is running, if anything.
	Key string
}

func (n Nest) digest(lease, key string) string {
	sum := sha256.Sum256([]byte(n.Place() + "\x00" + lease + "\x00" + key))
	return hex.EncodeToString(sum[:8])
}

// Variable adds a term to the list that its job inherits.
func (n Nest) Variable(held lock.Holding) []string {
	words := strings.Fields(os.Getenv(termsVariable))
	for _, lease := range held.Leases {
		for _, key := range slices.Compact([]string{"", n.Key}) {
			words = append(words, strconv.Itoa(os.Getpid())+":"+n.digest(lease.Name, key))
		}
	}
	return []string{termsVariable + "=" + strings.Join(words, " ")}
}

// Inside reports whether this process is part of a job that holds the Lease, and
// whether that job is running the same Key. The variable alone proves nothing,
// since it can be copied: the job's supervisor must also be an ancestor.
func (n Nest) Inside(lease string) (inside, sameKey bool) {
	for word := range strings.FieldsSeq(os.Getenv(termsVariable)) {
		owner, digest, _ := strings.Cut(word, ":")
		plain, keyed := digest == n.digest(lease, ""), digest == n.digest(lease, n.Key)
		if pid, err := strconv.Atoi(owner); err == nil && (plain || keyed) && guard.Descends(pid) {
			inside, sameKey = true, sameKey || keyed
		}
	}
	return inside, sameKey
}

// outerTerms is the list without this process's term, for what runs after losing it.
func outerTerms() string { return termsVariable + "=" + os.Getenv(termsVariable) }
