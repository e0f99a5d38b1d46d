package testscripts

import (
	"os"
	"syscall"
	"testing"
)

// The job inherits the same process state as it would without leaderexec.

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
	cmd := s.command(s.witnessCommand("a", longLease+" --log-level=debug", "-exit=5")...)
	cmd.Stderr = writer
	a := s.launch("a", cmd)
	a.awaitJob()
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	a.awaitExit(5)
}
