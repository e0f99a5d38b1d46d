package lease

import (
	"slices"
	"strconv"
	"strings"
)

// MaxSlots bounds the slots of one name, and the Leases of a set.
const MaxSlots = 64

// slotsNote tells a plain run that there are slots to exclude. Without it, such a run reads no other Lease.
const slotsNote NoteName = "slots"

type slots struct {
	Format int `json:"v"`
	// Count is the highest that any candidate has had.
	Count int `json:"count"`
}

// SlotNames returns the Leases NAME-0 to NAME-(count-1).
func SlotNames(name string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name + "-" + strconv.Itoa(i)
	}
	return names
}

// SplitSlotName reports whether a name could be one of [SlotNames], and of which Lease. Only that Lease's [Record.SlotCount] says whether it is.
func SplitSlotName(name string) (pool string, slot int, possible bool) {
	dash := strings.LastIndex(name, "-")
	slot, err := strconv.Atoi(name[dash+1:])
	if dash <= 0 || err != nil || slot >= MaxSlots || strconv.Itoa(slot) != name[dash+1:] || name[dash-1] == '-' {
		return "", 0, false
	}
	return name[:dash], slot, true
}

// PossiblePools returns the Leases that may have declared one of the given names as a slot.
func PossiblePools(names []string) (pools []string) {
	for _, name := range names {
		pool, _, possible := SplitSlotName(name)
		if possible && !slices.Contains(names, pool) && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// SlotCount is how many slots of this Lease may be in use.
func (r Record) SlotCount() int {
	return min(max(ReadNote[slots](r.Notes, slotsNote).Count, 0), MaxSlots)
}

// DeclareSlots raises that count.
func DeclareSlots(count int) Amendment {
	return func(notes Notes) {
		AmendNote(notes, slotsNote, func(note *slots) { note.Format, note.Count = max(note.Format, NoteFormat), max(note.Count, count) })
	}
}
