package priority

import (
	"cmp"
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPriorityOrder(t *testing.T) {
	// Each row ranks above those before it. The priorities within a row are equal.
	ranks := [][]string{
		{""},
		{"0", "v0.0"},
		{"1.9", "V1.09.0", " 1.9\r"},
		{"1.10.0-1"},
		{"1.10.0-alpha"},
		{"1.10.0-rc.2"},
		{"1.10.0-rc.10", "1.10-RC.10"},
		{"1.10.0-rc.10.1"},
		{"1.10", "v1.10.0+abc.1"},
		{"1.10.0.1"},
		{"7"},
		{"20261225120000"},
		{"99999999999999999999999"},
	}
	rankOf := map[string]int{}
	for rank, row := range ranks {
		for _, text := range row {
			rankOf[text] = rank
		}
	}
	for a := range rankOf {
		for b := range rankOf {
			want := cmp.Compare(rankOf[a], rankOf[b])
			if got := Stored(a).Compare(Stored(b)); got != want {
				t.Errorf("%q against %q: got %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestInvalidPriorities(t *testing.T) {
	tooLong := strings.Repeat("1", maxLength+1)
	for _, text := range []string{"", "v", "latest", "-1", "1.", "1..2", "1.x", "1-", "1+", "1 2", "1-rc_1", tooLong} {
		if p, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, p)
		}
	}
}

// Without a total order, three candidates could preempt each other in a circle.
func TestPriorityIsATotalOrder(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	priority := rapid.Map(rapid.StringMatching(`(v?0?[01](\.[01]){0,2}(-[01a](\.[01a]){0,2})?)?`), Stored)
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(priority, 8, 8).Draw(t, "priorities")
		for _, a := range all {
			for _, b := range all {
				for _, c := range all {
					isAsymmetric := a.Compare(b) != -b.Compare(a)
					isCircle := a.Compare(b) >= 0 && b.Compare(c) >= 0 && a.Compare(c) < 0
					if isAsymmetric || isCircle {
						t.Fatalf("%q, %q and %q are not in order", a, b, c)
					}
				}
			}
		}
	})
}
