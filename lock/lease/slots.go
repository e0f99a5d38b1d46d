package lease

import "strconv"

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
