package testscripts

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

func TestCtrlC(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.typeCandidate(longLease, "-drain=1s -exit=9")
	term.awaitJob()
	term.press("\x03")
	term.awaitLog("[9]> ")
	if s.wantFree("job"); !slices.Equal(term.signals(), []string{"2"}) {
		s.Fatalf("the job got %v, want one INT", term.signals())
	}
}

func TestCtrlCWhileWaiting(t *testing.T) {
	s := newScene(t)
	s.leader("holder", longLease, "", "--message=nightly \x1b[31mdeploy")
	term := s.shell()
	term.typeCandidate(longLease, "")
	term.awaitLog("\r\x1b[Kwaiting 2s for Lease \"job\", held by holder")
	s.await("the line shows the place", func() bool { return regexp.MustCompile("waiting [^\r]*; place 1 in the queue").MatchString(term.log()) })
	term.press("\x03")
	term.awaitLog("[130]> ")
	s.wantIn(term.log(), "\r\x1b[K\r\n[130]> ") // The line was erased.
	if strings.Contains(term.log(), "\x1b[31m") {
		s.Fatal("the message's control characters reached the terminal")
	}
}

func TestCtrlCEndsTheCallingScript(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.press(`bash -c 'leaderexec --lease=job sh -c "echo step\$((0+1)); exec sleep 600"; exit 7'` + "\n")
	term.awaitLog("step1")
	term.press("\x03")
	term.awaitLog("[130]> ")
	s.wantFree("job")
}

func TestCtrlZAndFg(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.typeCandidate(longLease, "")
	job := term.awaitJob().PID
	term.press("\x1a")
	term.awaitLog("[148]> ")
	s.await("the job is stopped", func() bool { return rig.Stat(job).State == 'T' })
	term.press("fg\n")
	term.awaitSignal(syscall.SIGCONT)
	if s.awaitRenewals("job", 2); !slices.Equal(term.signals(), []string{"18"}) {
		s.Fatalf("the job got %v, want one CONT", term.signals())
	}
	term.press("\x03")
	term.awaitLog("term ended")
}

func TestCtrlZPastTheDeadline(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	term.typeCandidate(shortLease, stubbornJob)
	term.awaitJob()
	b := s.standby("b", shortLease, "")
	term.press("\x1a")
	b.awaitJob()
	term.press("fg\n")
	term.awaitLog("[75]> ")
}

func TestPromptsAndPagers(t *testing.T) {
	s := newScene(t)
	term := s.shell()
	// Both ends of the pipe read the terminal, as a job with a password prompt and less(1) do.
	term.press(`leaderexec --lease=job sh -c 'echo ask$((1+1)) >/dev/tty; read x </dev/tty; echo "job:$x"; until [ -e done ]; do sleep 0.1; done' |` +
		` sh -c 'read line; echo "$line" | tr a-z A-Z; read key </dev/tty; echo "pager:$key" | tr a-z A-Z; touch done; exit 8'` + "\n")
	term.awaitLog("ask2")
	term.press("secret\n")
	term.awaitLog("JOB:SECRET")
	term.press("q\n")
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
			term.press(line + "\n")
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
	term.press("\x1a") // There is no shell to come back to.
	term.press("word\n")
	term.awaitLog("got:word")
	term.awaitJob()
	term.press("\x03")
	term.awaitExit(9)
	if got := fmt.Sprint(term.signals()); got != "[2]" {
		s.Fatalf("the job got %v, want one INT", got)
	}
}

func TestOnATerminalEachSignalArrivesOnce(t *testing.T) {
	s := newScene(t)
	term := s.shellWithJob()
	term.press("kill -HUP %1\n")
	term.awaitSignal(syscall.SIGHUP)
	term.press("kill -QUIT $!\n")
	term.awaitSignal(syscall.SIGQUIT)
	term.wantSignals(syscall.SIGHUP, syscall.SIGQUIT)
}
