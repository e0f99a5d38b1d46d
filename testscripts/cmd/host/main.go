// Command host is PID 1 of a small, hardened machine. It needs user, mount and
// PID namespaces of its own, as rig.OnHost gives it, and changes nothing outside them.
//
// It runs a command as an ordinary user who may use sudo, and exits with the
// command's status once every process is gone.
//
//	host [flags] COMMAND...
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	programs = flag.String("programs", "", "where Debian's sudo, gosu and ssh-agent are unpacked")
	hidePID  = flag.Bool("hidepid", false, "mount /proc with hidepid=2")
	limit    = flag.Uint64("processes", 0, "the user's ulimit -u")
	asRoot   = flag.Bool("root", false, "become the command, as root and as PID 1")
)

// bin hides a directory that nothing here needs, and is where sudo looks for its own parts.
const bin = "/usr/libexec"

var etc = map[string]string{
	"passwd":     "root:x:0:0::/:/bin/sh\nalice:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
	"group":      "root:x:0:\nalice:x:1000:\nnogroup:x:65534:\n",
	"hosts":      "127.0.0.1 localhost\n",
	"sudoers":    "Defaults !fqdn, !syslog\nalice ALL=(ALL) NOPASSWD: ALL\n",
	"pam.d/sudo": "auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n",
}

// The signal that ends a host with its parent belongs to the first thread, and an exec by any other would lose it.
func init() { runtime.LockOSThread() }

func main() {
	flag.Parse()
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "host: not in namespaces of its own")
		os.Exit(2)
	}
	setUpFiles()
	path := must(exec.LookPath(flag.Arg(0)))
	if *asRoot {
		panic(syscall.Exec(path, flag.Args(), os.Environ()))
	}
	if *limit > 0 {
		// Root is exempt, so this binds only the user.
		check(unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: *limit, Max: *limit}))
	}
	command := must(syscall.ForkExec(path, flag.Args(), &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}},
	}))
	for exit := 0; ; {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case err == syscall.ECHILD:
			os.Exit(exit)
		case pid == command && status.Signaled():
			exit = 128 + int(status.Signal())
		case pid == command:
			exit = status.ExitStatus()
		}
	}
}

func setUpFiles() {
	syscall.Umask(0)
	if *hidePID {
		check(unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "hidepid=2"))
	}
	for _, dir := range []string{"/etc", bin} {
		check(unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"))
	}
	check(unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "mode=1777"))
	put := func(path string, data []byte, mode os.FileMode) {
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, data, 0o600))
		check(os.Chmod(path, mode))
	}
	for name, text := range etc {
		put(filepath.Join("/etc", name), []byte(text), 0o444)
	}
	for _, file := range []struct {
		from, to string
		mode     os.FileMode
	}{
		{"usr/bin/sudo", "bin/sudo", os.ModeSetuid | 0o755}, {"usr/bin/ssh-agent", "bin/ssh-agent", os.ModeSetgid | 0o755},
		{"usr/sbin/gosu", "bin/gosu", 0o755}, {"usr/libexec/sudo/sudoers.so", "sudo/sudoers.so", 0o644},
		{"usr/libexec/sudo/libsudo_util.so.0", "sudo/libsudo_util.so.0", 0o644},
	} {
		put(filepath.Join(bin, file.to), must(os.ReadFile(filepath.Join(*programs, file.from))), file.mode)
	}
	check(os.Setenv("PATH", bin+"/bin:"+os.Getenv("PATH")))
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// must is rig.Must. Importing rig would link all of client-go into this program.
func must[T any](value T, err error) T {
	check(err)
	return value
}
