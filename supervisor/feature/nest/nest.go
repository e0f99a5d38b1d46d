// Package nest handles a leaderexec that runs inside the job of another leaderexec.
//
// If the inner call waited for a Lease that the outer one holds, it would wait forever. So each term
// adds itself to the variable LEADER_TERMS, where an inner call finds it (nest.go, read that first).
// The inner call then runs under the outer term, and a mutex keeps several such calls from
// overlapping each other (mutex.go).
//
// LEADER_TERMS is a list of words, separated by spaces. PID is the process that added the word.
//
//	PID:TOKEN:HASH   A Lease of a term. HASH covers the location, the Lease's name and a key.
//	turns:PID:NAME   The name of the mutex for calls inside that process's job.
//	visit:PID;       That process has replaced itself with its command, under an outer term.
package nest

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"

	"leaderexec/lock/election"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// Keys with a special meaning. A user's key cannot contain a NUL byte.
const (
	// noKey marks a Lease that a job holds, whatever it runs.
	noKey = ""
	// slotKey marks a Lease of which a job holds one slot.
	slotKey = "\x00slot"
	// warmKey marks a Lease that a warm job waits for or holds.
	warmKey = "\x00warm"
)

// A Nest describes this leaderexec call. It looks for the terms around the call, and writes the
// call's own term down for the calls inside its job.
type Nest struct {
	// Location identifies the store and namespace. It is a function because it may read the disk.
	Location func() string
	// Key identifies the --once key or the schedule that the job runs for, if any.
	Key string
	// SlotsOf is the name of the Lease, if this call takes one of its slots.
	SlotsOf string
	// MutexName is the Name of this call's MutexServer.
	MutexName string
}

// ScheduleKey returns the Key of a job that runs for the periods of a schedule.
func ScheduleKey(schedule fmt.Stringer) string { return "\x00" + schedule.String() }

func (n Nest) hash(lease, key string) string {
	hash := sha256.Sum256([]byte(n.Location() + "\x00" + lease + "\x00" + key))
	return hex.EncodeToString(hash[:8])
}

func (n Nest) leaseWord(token uint64, lease, key string) string {
	return fmt.Sprintf("%d:%d:%s", os.Getpid(), token, n.hash(lease, key))
}

func mutexWordPrefix(pid int) string { return fmt.Sprintf("turns:%d:", pid) }

func visitWord() string { return fmt.Sprintf(" visit:%d;", os.Getpid()) }

func inheritedTerms() string { return os.Getenv(supervisor.TermsVariable) }

// withWords returns the entry for LEADER_TERMS, with the words added to the inherited ones.
func withWords(words []string) string {
	all := append(strings.Fields(inheritedTerms()), words...)
	return supervisor.TermsVariable + "=" + strings.Join(all, " ")
}

// Variable is the supervisor.VariableSource that adds a term to LEADER_TERMS.
func (n Nest) Variable(held election.Holding) []string {
	words := []string{mutexWordPrefix(os.Getpid()) + n.MutexName}
	if n.SlotsOf != "" {
		words = append(words, n.leaseWord(0, n.SlotsOf, slotKey))
	}
	for _, lease := range held.Leases {
		words = append(words, n.leaseWord(held.Token, lease.Name, noKey))
		if n.Key != noKey {
			words = append(words, n.leaseWord(held.Token, lease.Name, n.Key))
		}
	}
	return []string{withWords(words)}
}

// WarmVariable returns LEADER_TERMS for a warm job, which starts before it has a term.
func (n Nest) WarmVariable(leases []string) string {
	var words []string
	for _, lease := range leases {
		words = append(words, n.leaseWord(0, lease, warmKey))
	}
	return withWords(words)
}

// An Outer is a term around this process.
type Outer struct {
	Token uint64
	// MutexName is the mutex that the calls inside its job must lock.
	MutexName string
	// SameKey is set if the term runs for the Nest's Key, or if the Nest has none.
	SameKey bool
}

// Inside reports whether this process is part of a job that holds the Lease.
func (n Nest) Inside(lease string) (outer Outer, inside bool) { return n.find(lease, n.Key) }

// InsideSlot reports whether this process is part of a job that holds one of the Lease's slots.
func (n Nest) InsideSlot(lease string) bool {
	outer, _ := n.find(lease, slotKey)
	return outer.SameKey
}

// InsideWarm reports whether this process is part of a warm job for the Lease.
func (n Nest) InsideWarm(lease string) bool {
	outer, _ := n.find(lease, warmKey)
	return outer.SameKey
}

// find returns the innermost term that has the Lease, either with the key or with none.
func (n Nest) find(lease, key string) (outer Outer, found bool) {
	for word := range strings.FieldsSeq(inheritedTerms()) {
		var pid int
		var token uint64
		var hash string
		if _, err := fmt.Sscanf(word, "%d:%d:%s", &pid, &token, &hash); err != nil {
			continue // It is another kind of word.
		}
		hasKey := hash == n.hash(lease, key)
		if !hasKey && hash != n.hash(lease, noKey) {
			continue
		}
		// The variable alone proves nothing, since it can be copied to any process.
		if !tree.Descends(pid) {
			continue
		}
		found = true
		outer.Token = token
		outer.MutexName = mutexNameOf(pid)
		outer.SameKey = outer.SameKey || hasKey
	}
	return outer, found
}

func mutexNameOf(pid int) string {
	_, rest, _ := strings.Cut(inheritedTerms(), mutexWordPrefix(pid))
	name, _, _ := strings.Cut(rest, " ")
	return name
}

// VisitVariable returns LEADER_TERMS for the command that replaces this process under an outer term.
func VisitVariable() string { return supervisor.OuterTerms() + visitWord() }

// Visits counts how often this same process has already been replaced by such a command.
func Visits() int { return strings.Count(inheritedTerms(), visitWord()) }
