// Package nest handles a leaderexec that runs inside a job of another.
package nest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// LEADER_TERMS lists the terms that a process runs under, as "PID:token:digest" words,
// and as "turns:PID:name" where the calls inside each job take turns.

// A Nest lets a job's own leaderexec calls recognise the terms around them.
type Nest struct {
	// Place names the store and namespace.
	Place func() string
	// Key names what --once or --once-per is running, if anything.
	Key string
	// Turns is the name of this process's Turns.
	Turns string
	// SlotsOf is NAME, if this process takes one of its slots.
	SlotsOf string
}

func (n Nest) digest(lease, key string) string {
	sum := sha256.Sum256([]byte(n.Place() + "\x00" + lease + "\x00" + key))
	return hex.EncodeToString(sum[:8])
}

// Variable adds a term to the list that its job inherits.
func (n Nest) Variable(held election.Holding) []string {
	words := append(strings.Fields(os.Getenv(supervisor.TermsVariable)), turnsWord(os.Getpid())+n.Turns)
	if n.SlotsOf != "" {
		words = append(words, fmt.Sprintf("%d:0:%s", os.Getpid(), n.digest(n.SlotsOf, slotKey)))
	}
	for _, lease := range held.Leases {
		for _, key := range slices.Compact([]string{"", n.Key}) {
			words = append(words, fmt.Sprintf("%d:%d:%s", os.Getpid(), held.Token, n.digest(lease.Name, key)))
		}
	}
	return []string{supervisor.TermsVariable + "=" + strings.Join(words, " ")}
}

// slotKey stands in the list for a Lease of which a job has a slot.
const slotKey = "\x00slot"

// InsideSlot reports whether this process is part of a job that has one of the Lease's slots.
func (n Nest) InsideSlot(lease string) bool {
	n.Key = slotKey
	outer, _ := n.Inside(lease)
	return outer.SameKey
}

// warmKey stands in the list for a Lease that a warm job may or may not hold.
const warmKey = "\x00warm"

// WarmVariable is Variable for a warm job.
func (n Nest) WarmVariable(leases []string) string {
	words := strings.Fields(os.Getenv(supervisor.TermsVariable))
	for _, lease := range leases {
		words = append(words, fmt.Sprintf("%d:0:%s", os.Getpid(), n.digest(lease, warmKey)))
	}
	return supervisor.TermsVariable + "=" + strings.Join(words, " ")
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
	// Turns is where its calls take turns.
	Turns string
	// SameKey is set if it is running the Nest's Key.
	SameKey bool
}

// Inside reports whether this process is part of a job that holds the Lease. The
// variable alone proves nothing, since it can be copied: the job's supervisor
// must also be an ancestor.
func (n Nest) Inside(lease string) (outer Outer, inside bool) {
	for word := range strings.FieldsSeq(os.Getenv(supervisor.TermsVariable)) {
		var pid int
		var token uint64
		var digest string
		if _, err := fmt.Sscanf(word, "%d:%d:%s", &pid, &token, &digest); err != nil {
			continue
		}
		if keyed := digest == n.digest(lease, n.Key); (keyed || digest == n.digest(lease, "")) && tree.Descends(pid) {
			outer, inside = Outer{Token: token, Turns: turnsOf(pid), SameKey: outer.SameKey || keyed}, true
		}
	}
	return outer, inside
}

// Environment describes the term that was asked for, which need not be the innermost.
func Environment(env []string, held election.Holding, more ...string) []string {
	return supervisor.WithVariables(env, append(supervisor.HeldVariables(held), more...)...)
}

func turnsWord(pid int) string { return fmt.Sprintf("turns:%d:", pid) }

func turnsOf(pid int) string {
	_, rest, _ := strings.Cut(os.Getenv(supervisor.TermsVariable), turnsWord(pid))
	name, _, _ := strings.Cut(rest, " ")
	return name
}

func visitWord() string { return fmt.Sprintf(" visit:%d;", os.Getpid()) }

// VisitVariable is for the command that this process becomes, under an outer term.
func VisitVariable() string { return supervisor.OuterTerms() + visitWord() }

// Visits counts how often this very process has become such a command already.
func Visits() int { return strings.Count(os.Getenv(supervisor.TermsVariable), visitWord()) }
