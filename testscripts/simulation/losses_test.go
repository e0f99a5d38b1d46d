package simulation

import (
	"slices"
	"strings"
	"time"

	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// losses has the acknowledged writes that failovers have lost. They are the only grounds on which
// the checks excuse anything, and then only what docs/reference/postgres.md lists.
type losses struct {
	lostTerms []lostTerm
	// lostKeys counts, for each --once key, the lost writes that changed its record.
	lostKeys map[string]int
	// lostSuccesses has the keys whose success a failover has lost, whether or not it was acknowledged.
	lostSuccesses map[string]bool
	// firstVersions has, by nonce, the version of each acquisition, lost or not.
	firstVersions map[string]uint64
}

// A lostTerm is a term that stated a longer duration than the promoted standby shows.
type lostTerm struct {
	owner, name string
	stated      time.Duration
	at          time.Duration
	// shown is the longest duration that the promoted standby has on that Lease.
	shown time.Duration
	// undeclared is set for a slot that its pool does not declare there.
	undeclared bool
}

func ownerOf(term lease.TermInfo) string {
	owner, _, _ := strings.Cut(term.Nonce, ".")
	return owner
}

func isSlot(name string) bool { return strings.HasPrefix(name, "s-") }

// recordLosses is called once the changes have been undone.
func (d *database) recordLosses(changes []change) {
	declared := lease.SlotNames("s", d.get("s").SlotCount())
	for _, c := range changes {
		d.recordLostKeys(c)
		term, isCurrent := c.after.Term()
		if !isCurrent {
			continue
		}
		name := c.after.Name
		survivor := d.get(name)
		survivingTerm, _ := survivor.Term()
		d.lostTerms = append(d.lostTerms, lostTerm{
			owner:      ownerOf(term),
			name:       name,
			stated:     c.after.Spec.Duration(),
			at:         d.now,
			shown:      max(survivor.Longest(), time.Duration(survivingTerm.Seconds)*time.Second),
			undeclared: isSlot(name) && !slices.Contains(declared, name),
		})
	}
}

func (d *database) recordLostKeys(c change) {
	before := runs.Keys(c.before)
	for _, run := range runs.Keys(c.after) {
		unchanged := slices.ContainsFunc(before, func(old runs.Run) bool {
			return old.Key == run.Key && old.Result == run.Result && old.Tries == run.Tries
		})
		if !unchanged {
			d.lostKeys[run.Key]++
		}
	}
}

func hasSucceeded(r lease.Record, key string) bool {
	return slices.ContainsFunc(runs.Keys(r), func(run runs.Run) bool {
		return run.Key == key && run.Result == lease.Succeeded
	})
}

func (d *database) recordLostSuccesses(c change) {
	for _, run := range runs.Keys(c.after) {
		if run.Result == lease.Succeeded && !hasSucceeded(c.before, run.Key) {
			d.lostSuccesses[run.Key] = true
		}
	}
}

// lostSuccessOf is the limit "a run whose outcome could not be recorded may run again". Other
// candidates can read a commit that the synchronous standby never gets.
func (w *world) lostSuccessOf(key string) bool {
	return w.database != nil && w.database.lostSuccesses[key]
}

// lostRecordOf is the limit "a --once key whose record was lost runs again".
func (w *world) lostRecordOf(key string) bool {
	return w.database != nil && w.database.lostKeys[key] > 0
}

// exposeLostTerms is the limit "unequal durations on one Lease". It is called when p acquires a
// Lease, and exposes each job whose duration is longer than any that p could know of.
func (d *database) exposeLostTerms(p *process, name string) {
	for _, lost := range d.lostTerms {
		known := p.timing.Stated().Lease
		switch {
		case name == lost.name, isSlot(name) && lost.name == "s":
			known = max(known, lost.shown)
		case name == "s" && isSlot(lost.name) && !lost.undeclared:
			known = max(known, lost.shown)
		case name == "s" && isSlot(lost.name):
		default:
			continue
		}
		if known < lost.stated && d.now < lost.at+lost.stated {
			d.exposed[lost.owner] = true
		}
	}
}

// checkOrderOfTerms fails if a term's holder writes its Lease over that of a later term.
func (d *database) checkOrderOfTerms(p *process, before, stored lease.Record) {
	term, _ := stored.Term()
	replaced, _ := before.Term()
	if term.Nonce == replaced.Nonce || !term.BelongsTo(p.id) {
		return
	}
	firstVersion, hasBeenStored := d.firstVersions[term.Nonce]
	if !hasBeenStored {
		d.firstVersions[term.Nonce] = stored.Version
		d.exposeLostTerms(p, stored.Name)
		return
	}
	if d.firstVersions[replaced.Nonce] > firstVersion {
		d.fail("%s put its Lease back over a rival's term, %s", p.id, replaced.Nonce)
	}
}
