package supervisor

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"leaderexec/lock"
	"leaderexec/supervisor/guard"
)

// termsVariable lists the terms that a process runs under, as "PID:token:digest" words.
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
			words = append(words, fmt.Sprintf("%d:%d:%s", os.Getpid(), held.Token, n.digest(lease.Name, key)))
		}
	}
	return []string{termsVariable + "=" + strings.Join(words, " ")}
}

// warmKey stands in the list for a Lease that a warm job may or may not hold.
const warmKey = "\x00warm"

// WarmVariable is Variable for a warm job.
func (n Nest) WarmVariable(leases []string) string {
	words := strings.Fields(os.Getenv(termsVariable))
	for _, lease := range leases {
		words = append(words, fmt.Sprintf("%d:0:%s", os.Getpid(), n.digest(lease, warmKey)))
	}
	return termsVariable + "=" + strings.Join(words, " ")
}

// InsideWarm reports whether this process is part of a warm job for the Lease.
func (n Nest) InsideWarm(lease string) bool {
	n.Key = warmKey
	outer, _ := n.Inside(lease)
	return outer.SameKey
}

// An Outer is a term around this process.
type Outer struct {
	Token uint64
	// Supervisor is the ID of the process that holds it.
	Supervisor int
	// SameKey is set if it is running the Nest's Key.
	SameKey bool
}

// Inside reports whether this process is part of a job that holds the Lease. The
// variable alone proves nothing, since it can be copied: the job's supervisor
// must also be an ancestor.
func (n Nest) Inside(lease string) (outer Outer, inside bool) {
	for word := range strings.FieldsSeq(os.Getenv(termsVariable)) {
		var pid int
		var token uint64
		var digest string
		if _, err := fmt.Sscanf(word, "%d:%d:%s", &pid, &token, &digest); err != nil {
			continue
		}
		if keyed := digest == n.digest(lease, n.Key); (keyed || digest == n.digest(lease, "")) && guard.Descends(pid) {
			outer, inside = Outer{Token: token, Supervisor: pid, SameKey: outer.SameKey || keyed}, true
		}
	}
	return outer, inside
}

// NestedEnvironment describes the term that was asked for, which need not be the innermost.
func NestedEnvironment(env []string, held lock.Holding, more ...string) []string {
	return withVariables(env, append(heldVariables(held), more...)...)
}

// outerTerms is the list without this process's term, for what runs after losing it.
func outerTerms() string { return termsVariable + "=" + os.Getenv(termsVariable) }

// A Guest is this process, about to become a command that runs at once under an
// outer term. Nothing keeps two guests apart, so each leaves a mark for the others.
type Guest struct{ digest string }

// Guest marks this process as one, by its name until it execs.
func (n Nest) Guest(lease string) Guest {
	g := Guest{n.digest(lease, "")[:8]}
	guard.Rename(g.name())
	return g
}

func (g Guest) name() string        { return "guest-" + g.digest }
func (g Guest) mark(pid int) string { return fmt.Sprintf(" %s:%d;", g.name(), pid) }

// Variable marks the command that this process becomes.
func (g Guest) Variable() string { return outerTerms() + g.mark(os.Getpid()) }

// Visits counts how often this very process has been a guest already.
func (g Guest) Visits() int { return strings.Count(os.Getenv(termsVariable), g.mark(os.Getpid())) }

// Crowded reports whether another guest is seen to run beside this one. One
// that has changed its user or cleared its environment is not seen.
func (g Guest) Crowded(outer Outer) bool {
	return guard.Beside(outer.Supervisor, func(pid int, name string) bool {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		return name == g.name() || strings.Contains(string(env), g.mark(pid))
	})
}
