package testscripts

import (
	"strings"
)

// Assertions about output.

func (s *scene) wantIn(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// wantError wants one line with all the parts, at the level that -q shows.
func (s *scene) wantError(log string, parts ...string) {
	s.Helper()
	for line := range strings.Lines(log) {
		if strings.Contains(line, " error: ") && containsAll(line, parts) {
			return
		}
	}
	s.Fatalf("want an error with %q in:\n%s", parts, log)
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func (s *scene) wantNotIn(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			s.Fatalf("want no %q in:\n%s", part, text)
		}
	}
}
