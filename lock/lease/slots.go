package lease

import (
	"slices"
	"strconv"
	"strings"
)

// MaxSlots is the most slots that a Lease can have, and the most Leases in a set.
const MaxSlots = 64

// slotsAnnotation tells a plain run that the Lease has slots, which it must exclude.
// Without the annotation, a plain run reads no other Lease.
var slotsAnnotation = Annotation[slotDeclaration]{Name: "slots"}

type slotDeclaration struct {
	Format Format `json:"v"`
	// Count is the highest --slots of any candidate so far.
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

// SplitSlotName reports whether a name has the form of a slot's name. Only the pool's
// [Record.SlotCount] says whether it really is one.
func SplitSlotName(name string) (pool string, slot int, possible bool) {
	dash := strings.LastIndex(name, "-")
	if dash <= 0 || name[dash-1] == '-' {
		return "", 0, false
	}
	digits := name[dash+1:]
	slot, err := strconv.Atoi(digits)
	if err != nil || slot >= MaxSlots || strconv.Itoa(slot) != digits {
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

// SlotCount returns how many slots of this Lease may be in use.
func (r Record) SlotCount() int {
	declared := slotsAnnotation.Read(r.Annotations).Count
	return min(max(declared, 0), MaxSlots)
}

// DeclareSlots raises [Record.SlotCount] to at least count.
func DeclareSlots(count int) Amendment {
	return func(annotations Annotations) {
		slotsAnnotation.Amend(annotations, func(declared *slotDeclaration) {
			declared.Count = max(declared.Count, count)
		})
	}
}
