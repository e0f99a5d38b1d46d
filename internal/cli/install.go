package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	"leaderexec/internal/config"
)

func (call *invocation) install() error {
	dir, err := config.NonEmpty(call.Words[0])
	if err != nil {
		return fmt.Errorf("the directory %w", err)
	}
	target := filepath.Join(dir, "leaderexec")
	if err := copySelf(target); err != nil {
		return fmt.Errorf("cannot install to %s: %w; give a directory that this user can write, such as an emptyDir", config.Quoted(dir), err)
	}
	call.log.Info().Msgf("installed %s", target)
	if info, ok := debug.ReadBuildInfo(); ok && runtime.GOOS == "linux" && slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		call.log.Warn().Msg("this binary needs libc, which an image may lack; build it with CGO_ENABLED=0")
	}
	return nil
}

// copySelf renames the copy into place, so that one that is running is not disturbed.
func copySelf(target string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	syscall.Umask(0o022) // The main container may run as another user.
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(target), ".leaderexec-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = io.Copy(draft, source)
	if err := errors.Join(err, draft.Chmod(0o755), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), target)
}
