// Package rig starts real candidates and reads what their jobs leave behind. The
// end-to-end tests, the chaos run and the benchmark share it. It needs Linux.
package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"leaderexec/internal/clock"
)

// Evidence is the directory that witnesses write to.
type Evidence string

// A Kind is what a witness recorded.
type Kind string

// The kinds, with the Detail of each.
const (
	Start   Kind = "start"   // Its Leases.
	Overlap Kind = "overlap" // Whose job was still alive.
	Signal  Kind = "signal"  // The number.
	Slot    Kind = "slot"    // The Lease of which it has a slot.
	End     Kind = "end"
	Loaded  Kind = "loaded" // A warm one waits to be told.
	Never   Kind = "never"  // It has read the end of the file, and no line.
	Tick    Kind = "tick"   // LEADER_PERIOD. Its time is the tick's.
)

// Hook is the name for a witness that shares its term, and so its token, with another.
const Hook = "hook"

// An Entry is one line of evidence.
type Entry struct {
	Kind   Kind
	Name   string
	PID    int
	At     clock.Instant
	Token  uint64
	Detail string
}

// Entries returns those of one kind, in order: of the named jobs, or of all.
func (e Evidence) Entries(kind Kind, names ...string) []Entry {
	data, _ := os.ReadFile(filepath.Join(string(e), "evidence"))
	var entries []Entry
	for line := range strings.Lines(string(data)) {
		var entry Entry
		if !strings.HasPrefix(line, string(kind)+" ") || !strings.HasSuffix(line, "\n") {
			continue
		}
		if _, err := fmt.Sscan(line, &entry.Kind, &entry.Name, &entry.PID, &entry.At, &entry.Token, &entry.Detail); err != nil {
			panic(fmt.Sprintf("bad evidence %q: %v", line, err))
		}
		if len(names) == 0 || slices.Contains(names, entry.Name) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Log is where to keep a wrapper's log.
func (e Evidence) Log(name string) string { return filepath.Join(string(e), name+".log") }

// Running reports whether any process of a job on the Lease is alive.
func (e Evidence) Running(lease string) bool {
	f, err := os.Open(filepath.Join(string(e), lease+".held"))
	if err != nil {
		return false
	}
	defer f.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}

// TokenFault describes the first term whose token did not grow, if there is one.
func (e Evidence) TokenFault() error {
	last := map[string]Entry{}
	for _, start := range e.Entries(Start) {
		for lease := range strings.SplitSeq(start.Detail, ",") {
			if before := last[lease]; start.Token != 0 && start.Token <= before.Token && start.Name != Hook {
				return fmt.Errorf("on %s, token %d of %s came after %d of %s", lease, start.Token, start.Name, before.Token, before.Name)
			} else if start.Token != 0 {
				last[lease] = start
			}
		}
	}
	return e.sharedTokenFault()
}

// sharedTokenFault compares each term on a Lease with those on its slots. Two slots' tokens have no order.
func (e Evidence) sharedTokenFault() error {
	starts := e.Entries(Start)
	for _, slot := range e.Entries(Slot) {
		for _, plain := range starts {
			if slices.Contains(strings.Split(plain.Detail, ","), slot.Detail) && plain.Token != 0 && (plain.At < slot.At) != (plain.Token < slot.Token) {
				return fmt.Errorf("the tokens of a slot and of a plain run are out of order: %+v and %+v", slot, plain)
			}
		}
	}
	return nil
}
