package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A Release is the commit that a released binary was built from.
type Release string

// The releases.
const (
	FirstRelease  Release = "6c31e96" // 0.1.0
	SecondRelease Release = "51791e7" // 0.2.0
	LastRelease   Release = "85a17ac" // 0.3.0
)

// buildRelease keeps each binary in the cache, since a commit never changes.
const buildRelease = `
	commit=$1 cache=$2 destination=$3
	mkdir -p "$cache"
	exec 9>"$cache/.lock"
	flock 9
	if [[ ! -x $cache/$commit ]]; then
		source=$(mktemp -d)
		trap 'rm -r "$source"' EXIT
		git -C "$(git rev-parse --show-toplevel)" archive "$commit" | tar -x -C "$source"
		CGO_ENABLED=0 go build -C "$source" -buildvcs=false -ldflags='-s -w' -tags=urfave_cli_no_docs -o "$cache/$commit.new" .
		mv "$cache/$commit.new" "$cache/$commit"
	fi
	install -D "$cache/$commit" "$destination"`

// Build builds it from the history, as a release is built.
func (r Release) Build(path string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	cache = cmp.Or(os.Getenv("LEADEREXEC_TOOLS"), filepath.Join(cache, "leaderexec"))
	build := exec.Command("bash", "-euo", "pipefail", "-c", buildRelease, "bash", string(r), filepath.Join(cache, "releases"), path)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build commit %s, which needs a clone with its history: %w\n%s", r, err, output)
	}
	return nil
}
