package testscripts

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

func TestEachSignalReachesTheJobOnce(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=300", "-deaf")
	var want []string
	for i, sig := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM,
		syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGTTIN, syscall.SIGCONT, 40,
	} {
		// To the process and to its group in turn.
		s.check(syscall.Kill(a.PID()*(1-i%2*2), sig))
		a.awaitSignal(sig)
		want = append(want, strconv.Itoa(int(sig)))
	}
	if s.awaitRenewals("job", 1); !slices.Equal(a.signals(), want) {
		s.Fatalf("got %v, want %v", a.signals(), want)
	}
}

func TestASignalEndsAStandby(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "")
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT} {
		// env undoes any ignoring by whatever runs the tests.
		b := s.launch("b"+sig.String(), s.command(append([]string{"env", "--default-signal"}, s.words("b", longLease, "")...)...))
		b.awaitLog("held by a")
		b.Signal(syscall.SIGUSR1) // Meant for a job, so it is dropped.
		b.Signal(sig)
		b.awaitExit(128 + int(sig))
	}
	if len(s.Entries(rig.Start)) != 1 {
		s.Fatal("a standby started its job")
	}
}

func TestKillAfter(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --kill-after=0.3", stubborn)
	a.Signal(syscall.SIGTERM)
	a.awaitExit(137)
	s.wantFree("job")
}

func TestUnderNohup(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	b := s.launch("b", s.command("env", "--default-signal", "--ignore-signal=HUP", "leaderexec", "--lease=job", "grep", "^Sig[IB]", "/proc/self/status"))
	b.awaitLog("held by a")
	b.Signal(syscall.SIGHUP)
	a.stillLeads(1)
	a.Signal(syscall.SIGTERM)
	b.awaitExit(0)
	s.wantIn(b.log(), "SigIgn:\t0000000000000001", "SigBlk:\t0000000000000000")
}

func TestTheJobInheritsWhatItWouldIfRunDirectly(t *testing.T) {
	s := newScene(t)
	const report = `sh -c 'ls /proc/$$/fd; cat <&3; ulimit -n; umask; pwd; printf "[%s]" "$@" | od -An -c' sh '' 'a  b' "$(printf '\377$x')"`
	s.write("three", "descriptor three\n")
	const setUp = `exec 3<three 7>seven; ulimit -Sn 333; umask 027; `
	direct := s.run(0, "sh", "-c", setUp+report)
	if wrapped := s.run(0, "sh", "-c", setUp+"leaderexec -q --lease=job "+report); wrapped != direct {
		s.Fatalf("directly:\n%s\nwrapped:\n%s", direct, wrapped)
	}
	s.wantIn(direct, "descriptor three", "333", "377")
}

func TestAClosedStderrDoesNotKillIt(t *testing.T) {
	s := newScene(t)
	reader, writer, err := os.Pipe()
	s.check(err)
	s.check(reader.Close())
	defer writer.Close()
	cmd := s.command(s.words("a", longLease+" --log-level=debug", "-exit=5")...)
	cmd.Stderr = writer
	a := s.launch("a", cmd)
	a.awaitJob()
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	a.awaitExit(5)
}

func TestOtherChildrenAreLeftAlone(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(append([]string{"sh", "-c", `LEADER_LEASE=helper witness . helper & exec "$@"`, "sh"}, s.words("a", longLease, stubborn)...)...))
	a.awaitJob()
	s.await("the helper runs", func() bool { return len(s.Entries(rig.Start, "helper")) == 1 })
	s.check(syscall.Kill(rig.Guard(a.PID()), syscall.SIGKILL))
	a.awaitExit(75)
	if !s.Running("helper") || s.Running("job") {
		s.Fatal("the job should be dead, and the helper alive")
	}
	s.check(syscall.Kill(s.Entries(rig.Start, "helper")[0].PID, syscall.SIGKILL))
}

var (
	inNamespaces = []string{"unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"}
	asInit       = slices.Clip(slices.Concat(inNamespaces, []string{"sh", "-ec", `mount -t tmpfs tmpfs /dev/shm; exec "$@"`, "sh"}))
)

func TestAsPID1TheStatusSurvivesReaping(t *testing.T) {
	s := newScene(t)
	for range 10 {
		s.run(3, append(asInit, staticBinary.get(), "--lease=job", "sh", "-c",
			`for i in 1 2 3 4 5 6 7 8 9 10 11 12; do (exit 9 &) ; (sleep 0.001 &) ; done; exit 3`)...)
	}
	s.wantFree("job")
}

func TestAsPID1ItReapsStrangersAndObeysTerm(t *testing.T) {
	s := newScene(t)
	// A credential plugin runs for every request meanwhile: its status must not be stolen.
	via := s.pluginAccess("(sleep 0.01 &)", `,"expirationTimestamp":"2001-01-01T00:00:00Z"`)
	a := s.launch("a", s.command(append(asInit, s.words("a", longLease+via, "-exit=6")...)...))
	a.awaitJob()
	init := rig.Children(a.PID())[0].PID
	a.stillLeads(5)
	s.await("no zombie is left", func() bool {
		return !slices.ContainsFunc(rig.Children(init), func(r rig.Row) bool { return r.State == 'Z' })
	})
	s.check(syscall.Kill(init, syscall.SIGTERM))
	a.awaitExit(6)
	if s.wantFree("job"); strings.Contains(a.log(), "warning") {
		s.Fatal("a request failed")
	}
}

func TestAnotherNamespacesProcIsRefused(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.run(125, "unshare", "--map-root-user", "--pid", "--fork", "leaderexec", "--lease=job", "true"), "mount this PID namespace's /proc")
}

// A terminal is a pseudo-terminal, with everything that it has shown in NAME.log.
type terminal struct {
	*candidate
	pty *os.File
}

func (s *scene) onTerminal(name string, cmd *exec.Cmd) terminal {
	master, slave, err := pty.Open()
	s.check(err)
	defer slave.Close()
	s.check(pty.Setsize(slave, &pty.Winsize{Rows: 24, Cols: 200}))
	// Non-blocking, so that closing it hangs up even during a read.
	fd := must(unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0))
	s.check(errors.Join(master.Close(), syscall.SetNonblock(fd, true)))
	master = os.NewFile(uintptr(fd), "pty")
	s.Cleanup(func() { _ = master.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	screen := must(os.Create(s.path(name + ".log")))
	go func() {
		defer screen.Close()
		_, err := io.Copy(screen, master)
		fmt.Fprintf(screen, "\n(the terminal has closed: %v)\n", err)
	}()
	return terminal{s.launch(name, cmd), master}
}

// shell is an interactive bash. Its jobs' evidence goes by the name "a".
func (s *scene) shell() terminal {
	cmd := s.command("env", "--default-signal", "bash", "--norc", "--noediting", "-i")
	cmd.Env = append(cmd.Env, "TERM=xterm", "HISTFILE=", `PS1=[$?]> `)
	term := s.onTerminal("a", cmd)
	term.awaitLog("[0]> ")
	return term
}

func (t terminal) types(keys string) { must(t.pty.WriteString(keys)) }

func (t terminal) runs(flags, job string) {
	t.types(strings.Join(t.scene.words("a", flags, job), " ") + "\n")
}

func TestCtrlC(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.runs(longLease, "-drain=1s -exit=9")
	term.awaitJob()
	term.types("\x03")
	term.awaitLog("[9]> ")
	if s.wantFree("job"); !slices.Equal(term.signals(), []string{"2"}) {
		s.Fatalf("the job got %v, want one INT", term.signals())
	}
}

func TestCtrlCWhileWaiting(t *testing.T) {
	s := newScene(t)
	s.leader("holder", longLease, "", "--message=nightly \x1b[31mdeploy")
	term := s.shell()
	term.runs(longLease, "")
	term.awaitLog("\r\x1b[Kwaiting 2s for Lease \"job\", held by holder")
	s.await("the line shows the place", func() bool { return regexp.MustCompile("waiting [^\r]*; place 1 in the queue").MatchString(term.log()) })
	term.types("\x03")
	term.awaitLog("[130]> ")
	s.wantIn(term.log(), "\r\x1b[K\r\n[130]> ") // The line was erased.
	if strings.Contains(term.log(), "\x1b[31m") {
		s.Fatal("the message's control characters reached the terminal")
	}
}

func TestCtrlCEndsTheCallingScript(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.types(`bash -c 'leaderexec --lease=job sh -c "echo step\$((0+1)); exec sleep 600"; exit 7'` + "\n")
	term.awaitLog("step1")
	term.types("\x03")
	term.awaitLog("[130]> ")
	s.wantFree("job")
}

func TestCtrlZAndFg(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.runs(longLease, "")
	job := term.awaitJob().PID
	term.types("\x1a")
	term.awaitLog("[148]> ")
	s.await("the job is stopped", func() bool { return rig.Stat(job).State == 'T' })
	term.types("fg\n")
	term.awaitSignal(syscall.SIGCONT)
	if s.awaitRenewals("job", 2); !slices.Equal(term.signals(), []string{"18"}) {
		s.Fatalf("the job got %v, want one CONT", term.signals())
	}
	term.types("\x03")
	term.awaitLog("term ended")
}

func TestCtrlZPastTheDeadline(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.runs(shortLease, stubborn)
	term.awaitJob()
	b := s.standby("b", shortLease, "")
	term.types("\x1a")
	b.awaitJob()
	term.types("fg\n")
	term.awaitLog("[75]> ")
}

func TestPromptsAndPagers(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	// Both ends of the pipe read the terminal, as a job with a password prompt and less(1) do.
	term.types(`leaderexec --lease=job sh -c 'echo ask$((1+1)) >/dev/tty; read x </dev/tty; echo "job:$x"; until [ -e done ]; do sleep 0.1; done' |` +
		` sh -c 'read line; echo "$line" | tr a-z A-Z; read key </dev/tty; echo "pager:$key" | tr a-z A-Z; touch done; exit 8'` + "\n")
	term.awaitLog("ask2")
	term.types("secret\n")
	term.awaitLog("JOB:SECRET")
	term.types("q\n")
	term.awaitLog("PAGER:Q")
	term.awaitLog("[8]> ")
	s.wantFree("job")
}

func TestTheTerminalCloses(t *testing.T) {
	t.Parallel()
	const line = `leaderexec --lease=job --lease-duration=300 --grace=0.2 sh -c 'witness -daemon -for=0 . a; sleep 600'`
	for name, open := range map[string]func(*scene) terminal{
		"under a shell": func(s *scene) terminal {
			term := s.shell()
			term.types(line + "\n")
			return term
		},
		"as the session leader": func(s *scene) terminal {
			return s.onTerminal("a", s.command("env", "--default-signal", "sh", "-c", "exec "+line))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			term := open(s)
			term.awaitJob()
			b := s.standby("b", longLease, "")
			s.check(term.pty.Close())
			b.awaitJob()
		})
	}
}

func TestAsTheSessionLeader(t *testing.T) {
	s := newScene(t)
	term := s.onTerminal("a", s.command("env", "--default-signal", "leaderexec", "--lease=job", "sh", "-c",
		`echo ready; read x; echo "got:$x"; exec witness -drain=1s -exit=9 . a`))
	term.awaitLog("ready")
	term.types("\x1a") // There is no shell to come back to.
	term.types("word\n")
	term.awaitLog("got:word")
	term.awaitJob()
	term.types("\x03")
	term.awaitExit(9)
	if got := fmt.Sprint(term.signals()); got != "[2]" {
		s.Fatalf("the job got %v, want one INT", got)
	}
}

func TestTermReachesAStoppedJob(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "-exit=4")
	a.Signal(syscall.SIGTSTP)
	s.await("the job is stopped", func() bool { return rig.Stat(a.awaitJob().PID).State == 'T' })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(4)
}
