// Package macos checks that the program is valid for macOS, on which the tests do not run.
package macos

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking the source takes seconds, whereas "go vet" would first compile every dependency again.
func TestTheProgramTypeChecksForMacOS(t *testing.T) {
	config := &packages.Config{
		Mode:  packages.LoadAllSyntax,
		Dir:   "../..",
		Env:   append(os.Environ(), "GOOS=darwin", "CGO_ENABLED=0"),
		Tests: true,
	}
	loaded, err := packages.Load(config, ".", "./internal/clock", "./signals", "./supervisor/...")
	if err != nil || len(loaded) == 0 {
		t.Fatalf("loaded %d packages: %v", len(loaded), err)
	}
	for p := range packages.Postorder(loaded) {
		for _, problem := range p.Errors {
			t.Error(problem)
		}
	}
}
