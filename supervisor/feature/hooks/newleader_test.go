package hooks

import (
	"strings"
	"testing"
)

func TestWhichHoldersAreAnnounced(t *testing.T) {
	set := knownHolders{byLease: map[string]string{}}
	slots := knownHolders{perLease: true, byLease: map[string]string{}}
	for i, tt := range []struct {
		lease, holder      string
		wantSet, wantSlots bool
	}{
		{"a", "one", true, true},
		{"a", "one", false, false},
		{"b", "one", false, true},
		{"a", "two", true, true},
		{"b", "two", false, true},
		{"a", "one", true, true},
	} {
		forSet := set.add(tt.lease, tt.holder)
		forSlots := slots.add(tt.lease, tt.holder)
		if forSet != tt.wantSet || forSlots != tt.wantSlots {
			t.Errorf("step %d, %+v: got %v for a set and %v for slots", i, tt, forSet, forSlots)
		}
	}
}

func TestAnyHolderFitsInAVariable(t *testing.T) {
	got := safeForVariable("a\x00b" + strings.Repeat("c", 1<<20))
	if !strings.HasPrefix(got, "abc") || len(got) > maxHolderLength {
		t.Errorf("got %.10q, of length %d", got, len(got))
	}
}
