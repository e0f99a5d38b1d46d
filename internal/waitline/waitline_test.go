package waitline

import "testing"

func TestFit(t *testing.T) {
	for _, tt := range []struct {
		name, text, place string
		width             int
		want              string
	}{
		{"it fits", "waiting", "2nd", 20, "waiting; 2nd"},
		{"the last column stays free", "0123456789", "", 10, "012345678"},
		{"the text makes room for the place", "0123456789", "2nd", 12, "012345; 2nd"},
		{"a long place is left out", "waiting", "number 200", 20, "waiting"},
		{"wide characters", "日本語です", "", 7, "日本語"},
	} {
		if got := fit(tt.text, tt.place, tt.width); got != tt.want {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
