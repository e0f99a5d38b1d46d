// Command witness is the job in tests. It leaves evidence of its own life, so
// that nothing need be taken from leaderexec's log.
//
// It holds a kernel lock for each of its Leases, which its descendants inherit.
// If the lock is taken when it starts, some process of another job is alive.
// In a slot of NAME, it holds a shared lock for NAME too.
//
//	witness [flags] DIR NAME [COMMAND...]
//
// With a COMMAND, it becomes that after recording its start. Under --warm it starts when it is activated.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"leaderexec/internal/clock"
	"leaderexec/supervisor/guard/tree"
)

var (
	length = flag.Duration("for", 10*time.Minute, "exit after this long")
	status = flag.Int("exit", 0, "with this status")
	drain  = flag.Duration("drain", 0, "exit this long after TERM or INT")
	deaf   = flag.Bool("deaf", false, "never exit on a signal")
	daemon = flag.Bool("daemon", false, "leave behind a deaf process, double-forked into a session of its own")
	chain  = flag.Int("chain", 0, "leave behind a process that forks and exits this many times")
	roam   = flag.Bool("roam", false, "have each link of the chain call setsid")
	hide   = flag.Bool("hide", false, "be hidden by hidepid, as ssh-agent is, and so be the descendants")
	fill   = flag.Int("fill", 0, "leave behind a process that forks whenever it can, up to this many sleepers")
	helper = flag.Duration("helper", 0, "start a helper of root's with sudo, which holds the lock and lives this long after us")
)

// lifeline is kept from the garbage collector, so that only the exit closes it.
var lifeline io.Closer //nolint:unused // See above.

func main() {
	began := clock.Now()
	flag.Parse()
	dir, name := flag.Arg(0), flag.Arg(1)
	log := must(os.OpenFile(filepath.Join(dir, "evidence"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
	note := func(at clock.Instant, kind, detail string) {
		must(fmt.Fprintln(log, kind, name, os.Getpid(), at, cmp.Or(os.Getenv("LEADER_FENCING_TOKEN"), "0"), detail))
	}
	loadAndListen(name)
	if number := os.Getenv("LEADER_FD"); number != "" {
		note(clock.Now(), "loaded", "-")
		if !awaitActivation(number) {
			note(clock.Now(), "never", "-")
			os.Exit(*status)
		}
		began = clock.Now()
	}
	leading.Store(true)
	leases := cmp.Or(os.Getenv("LEADER_LEASE"), "job")
	var locks []int
	lock := func(lease string, kind int16) {
		fd := must(unix.Open(filepath.Join(dir, lease+".held"), unix.O_RDWR|unix.O_CREAT, 0o666))
		locks = append(locks, fd)
		take := func(how int) bool {
			taken := unix.FcntlFlock(uintptr(fd), how, &unix.Flock_t{Type: kind}) == nil
			return taken && must(unix.Pwrite(fd, fmt.Appendf(nil, "%-64s", name), 0)) > 0
		}
		if !take(unix.F_OFD_SETLK) {
			other := make([]byte, 64)
			note(began, "overlap", cmp.Or(strings.TrimSpace(string(other[:must(unix.Pread(fd, other, 0))])), "unknown"))
			go take(unix.F_OFD_SETLKW) // So that the next overlap shows too.
		}
	}
	for lease := range strings.SplitSeq(leases, ",") {
		lock(lease, unix.F_WRLCK)
	}
	if whole, inSlot := strings.CutSuffix(leases, "-"+os.Getenv("LEADER_SLOT")); inSlot {
		lock(whole, unix.F_RDLCK)
		note(began, "slot", whole)
	}
	if command := flag.Args()[2:]; len(command) > 0 {
		note(began, "start", leases)
		panic(syscall.Exec(command[0], command, os.Environ()))
	}
	signals := make(chan os.Signal, 64)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1,
		syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGALRM, syscall.SIGTTIN, syscall.SIGCONT, syscall.Signal(40))
	if *hide {
		must(0, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
	}
	if *helper > 0 {
		lifeline = startHelper(locks[0], *helper)
	}
	if *daemon || *chain > 0 {
		breed(func() { forkChain(max(*chain, 1), *roam, &unix.Timespec{Sec: 600}) })
	}
	if *fill > 0 {
		runtime.GOMAXPROCS(1)
		tree.ReserveThreads(5)
		breed(func() { forkSleepers(*fill, &unix.Timespec{Nsec: 1e6}, &unix.Timespec{Sec: 600}) })
	}
	if tick, err := time.Parse(time.RFC3339, os.Getenv("LEADER_PERIOD")); err == nil {
		note(clock.Now().Add(-time.Since(tick)), "tick", os.Getenv("LEADER_PERIOD"))
	}
	note(began, "start", leases)
	for end := time.After(*length); ; {
		select {
		case sig := <-signals:
			note(clock.Now(), "signal", fmt.Sprint(int(sig.(syscall.Signal))))
			if (sig == syscall.SIGTERM || sig == syscall.SIGINT) && !*deaf {
				end = time.After(*drain)
			}
		case <-end:
			note(clock.Now(), "end", "-")
			os.Exit(*status)
		}
	}
}

// startHelper returns once the helper runs. It ends some time after the returned file is closed.
func startHelper(lock int, outlives time.Duration) io.Closer {
	// sudo passes on only the three streams, so the lock is one of them.
	cmd := exec.Command("sudo", "sh", "-c", `echo; read -r _; exec sleep "$0"`, fmt.Sprint(outlives.Seconds()))
	cmd.Stderr = os.NewFile(uintptr(must(unix.FcntlInt(uintptr(lock), unix.F_DUPFD_CLOEXEC, 0))), "lock")
	life, ready := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	must(0, cmd.Start())
	must(ready.Read(make([]byte, 1)))
	_ = cmd.Process.Kill() // Or sudo would pass a stop signal on.
	return life
}

// breed forks with all signals blocked, which the children keep.
func breed(fork func()) {
	var all, old unix.Sigset_t
	all.Val[0] = ^uint64(0)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must(0, unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old))
	fork()
	must(0, unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil))
}

// forkChain forks a process that starts a session, forks and exits so many times,
// and then sleeps. The children have no Go runtime, so they make only raw system calls.
//
//go:nosplit
func forkChain(links int, roam bool, rest *unix.Timespec) {
	if pid, _, _ := syscall.RawSyscall(unix.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); pid != 0 {
		return
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, 2, 0, 0, 0, 0)
	for link := range links {
		if link == 0 || roam {
			_, _, _ = syscall.RawSyscall(unix.SYS_SETSID, 0, 0, 0)
		}
		if pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); pid != 0 && errno == 0 {
			_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
		}
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(rest)), 0, 0)
	_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
}

// forkSleepers forks a process that takes every place in the process table that comes free.
//
//go:nosplit
func forkSleepers(count int, pause, rest *unix.Timespec) {
	if pid, _, _ := syscall.RawSyscall(unix.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); pid != 0 {
		return
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE_RANGE, 0, 2, 0, 0, 0, 0)
	for tries := 0; count > 0 && tries < 600_000; tries++ {
		pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
		if errno != 0 {
			_, _, _ = syscall.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(pause)), 0, 0)
		} else if count--; pid == 0 {
			break
		}
	}
	_, _, _ = syscall.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(rest)), 0, 0)
	_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 0, 0, 0)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
