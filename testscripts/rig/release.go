package rig

import (
	"fmt"
	"os"
	"os/exec"
)

// LastRelease is the commit that old binaries in the field were built from.
const LastRelease = "6c31e96"

// BuildLastRelease builds it from the history, as a release is built.
func BuildLastRelease(path string) error {
	source, err := os.MkdirTemp("", "leaderexec-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	build := exec.Command("bash", "-euo", "pipefail", "-c", `
		git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C "$2"
		CGO_ENABLED=0 go build -C "$2" -buildvcs=false -ldflags='-s -w' -tags=urfave_cli_no_docs -o "$3" .`, "bash", LastRelease, source, path)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the last release, which needs a clone with its history: %w\n%s", err, output)
	}
	return nil
}
