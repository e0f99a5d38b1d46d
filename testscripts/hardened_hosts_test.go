package testscripts

import (
	"flag"
	"fmt"
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

// The guarantee on hardened hosts, for an ordinary user.

var trials = flag.Int("trials", 4, "how often to try a process limit")

// A leaderFault ends a leader's term. With the long Lease, only a release lets a successor start.
type leaderFault struct {
	timing string
	strike func(*candidate) error
}

var leaderFaults = map[string]leaderFault{
	"supervisor killed": {longLease, func(a *candidate) error { return syscall.Kill(a.supervisor(), syscall.SIGKILL) }},
	"supervisor frozen": {shortLease, func(a *candidate) error { return syscall.Kill(a.supervisor(), syscall.SIGSTOP) }},
	"guard killed":      {longLease, func(a *candidate) error { return syscall.Kill(a.guard(), syscall.SIGKILL) }},
	"asked to step down": {longLease, func(a *candidate) error {
		a.scene.launch("operator", a.scene.command("leaderexec", "step-down", "job"))
		return nil
	}},
}

func TestHiddenProcesses(t *testing.T) {
	eachCase(t, leaderFaults, func(s *scene, m leaderFault) {
		a := s.onHost("a", "-hidepid", s.wrapperCommand("a", m.timing+" --grace=0.5", "sh", "-c",
			`ssh-agent -a agent >pid; . ./pid; test -e /proc/$SSH_AGENT_PID || witness -deaf -daemon -hide . a`)...)
		a.awaitJob()
		b := s.standby("b", m.timing, "")
		s.check(m.strike(a))
		b.awaitJob()
		if conn, err := net.Dial("unix", s.path("agent")); err == nil {
			s.check(conn.Close())
			s.Fatal("ssh-agent still answers")
		}
	})
}

func TestAHiddenProcessGetsTheStopSignal(t *testing.T) {
	s := newScene(t)
	a := s.onHost("a", "-hidepid", s.wrapperCommand("a", longLease+" --grace=300", "sh", "-c", `witness -hide . a & wait`)...)
	a.awaitJob()
	s.run(0, "leaderexec", "step-down", "job")
	a.awaitSignal(syscall.SIGTERM)
}

func TestHiddenProcessesAndAFrozenGuard(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.onHost("a", "-hidepid", s.witnessCommand("a", shortLease+via, stubbornJob+" -hide")...)
	a.awaitJob()
	b := s.standby("b", shortLease, "")
	s.freeze(a.guard())
	relay.Cut()
	b.awaitJob()
	a.awaitExit(75)
}

func TestAProcessLimit(t *testing.T) {
	const limit = 60
	cases := map[string]leaderFault{}
	for trial := range *trials {
		name := []string{"supervisor killed", "guard killed", "asked to step down", "supervisor frozen"}[trial%4]
		cases[fmt.Sprint(name, " ", trial)] = leaderFaults[name]
	}
	eachCase(t, cases, func(s *scene, m leaderFault) {
		a := s.onHost("a", fmt.Sprint("-processes=", limit), s.witnessCommand("a", m.timing+listening+" --grace=0.5", "-deaf -fill=100")...)
		a.awaitJob()
		s.await("the job has forked all that it can", func() bool { return threadsUnder(rig.Children(a.PID())[0].PID) == limit })
		b := s.standby("b", m.timing, "")
		for range 20 {
			a.awaitStatus("/metrics", 200)
		}
		a.stillLeads(2)
		s.check(m.strike(a))
		b.awaitJob()
		s.wantNotIn(a.log(), "runtime", "goroutine")
	})
}

func threadsUnder(pid int) (count int) {
	table := rig.Table()
	for parents := []int{pid}; len(parents) > 0; parents = parents[1:] {
		for _, row := range table {
			if row.Parent == parents[0] {
				count, parents = count+row.Threads, append(parents, row.PID)
			}
		}
	}
	return count
}

func TestNoDescriptorIsLeft(t *testing.T) {
	eachCase(t, leaderFaults, func(s *scene, m leaderFault) {
		a := s.leader("a", m.timing+" --grace=0.5", stubbornJob)
		b := s.standby("b", m.timing, "")
		a.stillLeads(1)
		for _, pid := range []int{a.supervisor(), a.guard()} {
			var limit unix.Rlimit
			s.check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit))
			limit.Cur = 3
			s.check(unix.Prlimit(pid, unix.RLIMIT_NOFILE, &limit, nil))
		}
		a.stillLeads(2)
		s.check(m.strike(a))
		s.await("the job is dead", func() bool { return len(b.starts()) > 0 || !s.Running("job") })
	})
}

func TestAJobThatCannotBeKilledKeepsItsLease(t *testing.T) {
	eachCase(t, leaderFaults, func(s *scene, m leaderFault) {
		// Root's process ends by itself when the test lets it.
		a := s.onHost("a", "", s.wrapperCommand("a", shortLease+" -q --grace=0.5",
			"sh", "-c", `[ -z "$LEADER_FD" ] || read -r _ <&"$LEADER_FD" && exec sudo "$@"`, "sh", "sh", "-c",
			`trap "" TERM; "$0" -deaf . a & until [ -e finish ]; do sleep 0.1; done; kill -KILL $!`, witnessBinary.get())...)
		a.awaitJob()
		b := s.standby("b", shortLease, "")
		s.check(m.strike(a))
		a.awaitLog("witness (PID ")
		s.wantError(a.log(), "cannot signal", "CAP_KILL")
		s.awaitRenewals("job", 12) // Longer than the Lease.
		b.neverStarted()
		s.write("finish", "")
		b.awaitJob()
	})
}

func TestALostTermIsRenewedAndReleasedForAJobThatCannotBeKilled(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.onHost("a", "", s.witnessCommand("a", via+" --lease-duration=10 --renew-deadline=3 --grace=0.5", "-helper=12s")...)
	a.awaitJob()
	b := s.standby("b", longLease, "")
	relay.Cut()
	a.awaitLog("leadership lost")
	relay.Restore()
	relay.Reset()
	b.awaitJob()
	a.awaitExit(75)
	s.wantNotIn(a.log(), "was not released")
}

// withoutCapKill runs as in a container that drops CAP_KILL, with a job that changes user.
func (s *scene) withoutCapKill(flags string) *candidate {
	a := s.onHost("a", "-root", append([]string{"setpriv", "--bounding-set=-kill"},
		s.wrapperCommand("a", flags+" -q", "gosu", "nobody", "witness", ".", "a")...)...)
	a.awaitJob()
	return a
}

func TestPID1WithoutCapKillIsAskedToStop(t *testing.T) {
	s := newScene(t)
	a := s.withoutCapKill(longLease + " --kill-after=1")
	s.check(syscall.Kill(a.supervisor(), syscall.SIGTERM))
	a.awaitExit(137)
	s.wantError(a.log(), "cannot signal witness", "CAP_KILL")
	if s.Running("job") || s.holder("job") != "a" {
		s.Fatal("the job should be dead, and the Lease left to expire")
	}
}

func TestPID1WithoutCapKillIsCutOff(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	// The second check hangs, and cannot be killed either.
	s.write("check", "#!/bin/sh\n[ -e checked ] || exec touch checked\nexec gosu nobody sleep 600\n")
	a := s.withoutCapKill(shortLease + via + " --rejoin --health-interval=1 --health-retries=1000 --health-cmd=./check")
	b := s.standby("b", shortLease, "")
	relay.Cut()
	b.awaitJob()
	a.awaitExit(75)
	s.wantError(a.log(), "cannot signal witness", "CAP_KILL")
}
