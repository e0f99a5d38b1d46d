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

// install carries out "leaderexec install DIR".
func (call *invocation) install() error {
	dir, err := config.NonEmpty(call.Words[0])
	if err != nil {
		return fmt.Errorf("the directory %w", err)
	}
	target := filepath.Join(dir, "leaderexec")
	if err := copyExecutable(target); err != nil {
		return fmt.Errorf("cannot install to %s: %w; give a directory that this user can write, such as an emptyDir",
			config.Quoted(dir), err)
	}
	call.log.Info().Msgf("installed %s", target)
	if needsLibc() {
		call.log.Warn().Msg("this binary needs libc, which an image may lack; build it with CGO_ENABLED=0")
	}
	return nil
}

// needsLibc reports whether this is a Linux binary that was built with cgo.
func needsLibc() bool {
	info, ok := debug.ReadBuildInfo()
	if !ok || runtime.GOOS != "linux" {
		return false
	}
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

// copyExecutable copies this program to target. It writes a temporary file and renames it, so that
// an earlier copy that is running is not disturbed.
func copyExecutable(target string) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()

	syscall.Umask(0o022) // The main container may run as another user, who must reach the directory.
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(dir, ".leaderexec-")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	writeErr := writeExecutable(temporary, source)
	closeErr := temporary.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), target)
}

func writeExecutable(file *os.File, content io.Reader) error {
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := file.Chmod(0o755); err != nil {
		return err
	}
	return file.Sync()
}
