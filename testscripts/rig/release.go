package rig

import (
	"fmt"
	"os"
	"os/exec"
)

// A Release is the commit that a released binary was built from.
type Release string

// The releases.
const (
	FirstRelease Release = "6c31e96" // 0.1.0
	LastRelease  Release = "51791e7" // 0.2.0
)

// Build builds it from the history, as a release is built.
func (r Release) Build(path string) error {
	source, err := os.MkdirTemp("", "leaderexec-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	build := exec.Command("bash", "-euo", "pipefail", "-c", `
		git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2"
		CGO_ENABLED=0 go build -C "$2" -buildvcs=false -ldflags='-s -w' -tags=urfave_cli_no_docs -o "$3" .`, "bash", string(r), source, path)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build commit %s, which needs a clone with its history: %w\n%s", r, err, output)
	}
	return nil
}
