package rig

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// Programs is where scripts/tools has unpacked the real programs that tests use.
func Programs() (string, error) {
	if dir := os.Getenv("LEADEREXEC_TEST_PROGRAMS"); dir != "" {
		return dir, nil
	}
	return "", errors.New(`the real programs are missing; first run: eval "$(scripts/tools server programs)"`)
}

// OnHost makes cmd run under the program host, with that program's flags. Root
// maps every ID to itself; anyone else needs a range in /etc/subuid, and newuidmap.
func OnHost(cmd *exec.Cmd, host string, flags ...string) *exec.Cmd {
	unshare := []string{"unshare", "--mount", "--pid", "--kill-child", "--mount-proc"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Getuid() == 0 {
		same := []syscall.SysProcIDMap{{Size: 1 << 16}}
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.GidMappingsEnableSetgroups = syscall.CLONE_NEWUSER, true
		cmd.SysProcAttr.UidMappings, cmd.SysProcAttr.GidMappings = same, same
	} else {
		unshare = append(unshare, "--map-root-user", "--map-auto")
	}
	cmd.Args = slices.Concat(unshare, []string{host, "-programs=" + Must(Programs())}, flags, cmd.Args)
	cmd.Path, cmd.Err = Must(exec.LookPath("unshare")), nil
	return cmd
}

// Share lets a host's users reach a directory, read what is in it, and leave evidence there.
func Share(dir string) error {
	failures := []error{os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777)}
	for _, name := range []string{"evidence", "job.held"} {
		f, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE, 0)
		failures = append(failures, err, f.Close())
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid() {
			failures = append(failures, os.Chmod(filepath.Join(dir, entry.Name()), 0o777))
		}
	}
	return errors.Join(append(failures, err)...)
}

// Supervisor returns the ID of the leaderexec that a process is or has started, as
// this namespace numbers it, or 0.
func Supervisor(pid int) int {
	if Stat(pid).Name == "leaderexec" {
		return pid
	}
	for _, child := range Children(pid) {
		if found := Supervisor(child.PID); found != 0 {
			return found
		}
	}
	return 0
}
