package testscripts

import (
	"net/http"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"leaderexec/testscripts/rig"
)

const warm = longLease + " --warm"

func rerun(t *testing.T, tests ...func(*testing.T)) {
	for _, test := range tests {
		_, name, _ := strings.Cut(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name(), ".Test")
		t.Run(name, test)
	}
}

func TestWarmUnderEachFault(t *testing.T) {
	long(t)
	t.Parallel()
	rerun(t, TestThreeReplicasTakeTurns, TestCutNetwork, TestSlowServer, TestALostTermIsReleasedIfTheServerReturns, TestTheLeaseIsHeldThroughALongDrain,
		TestADaemonIsDeadBeforeTheRelease, TestKilledSupervisor, TestFrozenSupervisor, TestKilledGuard, TestAStoppedGuardIsContinued,
		TestFrozenGuardAndCutNetwork, TestLossOfTheMachine, TestTermWhileTheAcquisitionIsInFlight, TestAnotherHolderIsWrittenByHand,
		TestTheHolderIsBlankedByHand, TestAFullStderrDelaysNothing, TestAHungCredentialPluginDelaysNoKill,
		TestHiddenProcesses, TestHiddenProcessesAndAFrozenGuard, TestAProcessLimit, TestNoDescriptorIsLeft, TestAJobThatCannotBeKilledKeepsItsLease,
		TestPID1WithoutCapKillIsCutOff, TestACrashReleasesImmediately, TestOneRenewalHangs, TestADeletedLeaseIsPutBack,
		TestASetIsLostWithAnyLease, TestRejoinAfterALostTerm, TestPreemption)
}

// awaitLoad returns the nth warm job's word that it waits.
func (c *candidate) awaitLoad(n int) rig.Entry {
	c.scene.Helper()
	c.scene.await(c.name+"'s job has loaded", func() bool { return len(c.scene.Entries(rig.Loaded, c.name)) >= n })
	return c.scene.Entries(rig.Loaded, c.name)[n-1]
}

func TestAWarmJobIsActivatedWhenItLeads(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a, b := s.leader("a", warm+store, ""), s.standby("b", warm+store, "")
		loaded := b.awaitLoad(1)
		b.neverStarted()
		a.Signal(syscall.SIGTERM)
		if told := b.awaitJob(); told.PID != loaded.PID || loaded.Token != 0 || told.Token <= a.awaitJob().Token {
			s.Fatalf("loaded %+v, told %+v", loaded, told)
		}
		s.wantIn(b.log(), "token="+strconv.FormatUint(b.awaitJob().Token, 10))
	})
}

func TestWhatAWarmJobReads(t *testing.T) {
	s := newScene(t)
	job := func(script string, flags ...string) string {
		return s.run(0, append(append([]string{"leaderexec", "-q", "--warm", "--lease=job"}, flags...), "--", "dash", "-c", script)...)
	}
	s.wantIn(job(`set -- $(cat <&"$LEADER_FD"); echo "$# words, ${LEADER_FENCING_TOKEN-no token}, $LEADER_LEASE"`), "1 words, no token, job\n")
	s.wantIn(job(`read token slot </dev/fd/"$LEADER_FD"; echo "slot $slot, ${LEADER_SLOT-unset}"`, "--slots=2"), ", unset\n", "slot ")
	s.wantIn(job(`read _ <&"$LEADER_FD"; leaderexec --lease=job true; echo "status $?"`), "inside the --warm job", "status 125")
	s.wantIn(s.run(125, "leaderexec", "--lease=job", "leaderexec", "--lease=job", "--warm", "true"), "give --warm to the outer")

	// The caller's descriptors stay as they are.
	s.wantIn(s.run(0, "bash", "-c", `exec 3<&0 4<&0 5<<<five 6<&0 8<<<eight 10<<<ten; leaderexec -q --lease=job --warm -- bash -c `+
		`'read _ <&"$LEADER_FD" && ((LEADER_FD <= 9)) && cat /dev/fd/{5,8,10}'`), "five\neight\nten\n")
	for _, flag := range []string{"--once=a", "--once-per=day", "--schedule=day", "--hold=1h"} {
		s.wantIn(s.run(125, "leaderexec", "--lease=job", "--warm", flag, "true"), "--warm and ", "contradict")
	}
}

func TestWarmSlots(t *testing.T) {
	s := newScene(t)
	a, b := s.leader("a", warm+" --slots=2", ""), s.leader("b", warm+" --slots=2", "")
	c := s.standby("c", warm+" --slots=2", "")
	a.Signal(syscall.SIGTERM)
	if got := c.awaitJob().Detail; got != a.awaitJob().Detail || got == b.awaitJob().Detail {
		s.Fatalf("c has %s: %+v", got, s.Entries(rig.Start))
	}
}

func TestAWarmJobThatDoesNotReadBlocksNothing(t *testing.T) {
	eachCase(t, map[string]string{"never reads": "", "closes": `eval "exec $LEADER_FD<&-";`}, func(s *scene, first string) {
		a := s.launch("a", s.command("leaderexec", "--lease=job", "--retry-period=0.5", "--warm", "--", "sh", "-c", first+"exec sleep 600"))
		a.awaitLog("leading")
		b := s.standby("b", warm, "")
		s.awaitRenewals("job", 2)
		a.Signal(syscall.SIGTERM)
		b.awaitJob()
		a.awaitExit(143)
		s.wantNotIn(a.log(), "error")
	})
}

func TestAWarmStandbyIsNeverActivatedAfterARequestToStop(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", warm, "")
	b := s.launch("b", s.command("leaderexec", "--lease=job", "--identity=b", "--warm", "--", "bash", "-c",
		`trap 'echo got USR1' USR1; trap 'echo got TERM' TERM; echo loaded
		until read -r line <&"$LEADER_FD"; (($? <= 128)); do :; done; echo "read <$line>"
		until [ -e done ]; do sleep 0.05; done; exit 7`))
	b.awaitLog("loaded")
	s.awaitAnnotation("queue", `"b"`)
	b.Signal(syscall.SIGUSR1)
	b.awaitLog("got USR1")
	b.Signal(syscall.SIGTERM)
	b.awaitLog("got TERM\n")
	b.awaitLog("read <>")
	s.await("b has left the queue", func() bool { return !strings.Contains(s.lease("job").Annotations["leaderexec/queue"], `"b"`) })
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	s.leader("c", warm, "")
	s.write("done", "")
	b.awaitExit(7)
}

func TestTheEndOfAWarmStandby(t *testing.T) {
	kill := func(pid int) { _ = syscall.Kill(pid, syscall.SIGKILL) }
	type ending struct {
		strike func(b *candidate, job int)
		status int
		nevers int
	}
	eachCase(t, map[string]ending{
		"its job crashes":   {strike: func(_ *candidate, job int) { kill(job) }, status: 137},
		"leaderexec killed": {strike: func(b *candidate, _ int) { kill(b.PID()) }, status: -9},
		"guard killed":      {strike: func(b *candidate, _ int) { kill(rig.Guard(b.PID())) }, status: 75},
		"TERM":              {strike: func(b *candidate, _ int) { b.Signal(syscall.SIGTERM) }, status: 3, nevers: 1},
	}, func(s *scene, e ending) {
		a := s.leader("a", warm, "")
		// The reader is a grandchild, which does not die with the guard by itself.
		b := s.launch("b", s.command("leaderexec", "--lease=job", "--warm", "--on-stopped=touch stopped", "--",
			"sh", "-c", `trap : TERM; witness -patient -exit=3 . b; exit`))
		job := b.awaitLoad(1).PID
		e.strike(b, job)
		b.awaitExit(e.status)
		s.awaitGone(job)
		if _, err := os.Stat(s.path("stopped")); err == nil || len(s.Entries(rig.Never)) != e.nevers {
			s.Fatalf("--on-stopped: %v; ends of the file: %+v", err, s.Entries(rig.Never))
		}
		a.stillLeads(1)
	})
}

func TestAWarmStandbyThatGivesUpStopsItsJob(t *testing.T) {
	s := newScene(t)
	s.leader("a", warm, "")
	b := s.start("b", warm+" --wait=2", "")
	job := b.awaitLoad(1).PID
	if b.awaitExit(123); rig.Stat(job).PID != 0 {
		s.Fatal("the job outlived its wrapper")
	}
}

func TestAWarmJobQueuesOnceItIsHealthy(t *testing.T) {
	s := newScene(t)
	check := func(name string) string { return `--health-cmd=test -e ` + name + `.ok && kill -0 "$LEADER_PID"` }
	a := s.start("a", warm+listening, "", check("a"))
	a.awaitLoad(1)
	a.awaitStatus("/readyz", http.StatusServiceUnavailable, "loading")
	a.awaitLog("may lead once it is healthy")
	b := s.leader("b", warm, "") // The Lease was free all along.
	s.write("a.ok", "")
	a.awaitStatus("/readyz", http.StatusOK)
	s.awaitAnnotation("queue", `"a"`)

	s.write("c.ok", "")
	c := s.start("c", warm+" --health-interval=2 --health-retries=1", "", check("c"))
	s.awaitAnnotation("queue", `"c"`)
	s.check(os.Remove(s.path("c.ok")))
	c.awaitExit(75)
	s.wantIn(c.log(), "reason=unhealthy")
	s.wantNotIn(s.lease("job").Annotations["leaderexec/queue"], `"c"`)
	c.neverStarted()

	b.Signal(syscall.SIGTERM)
	a.awaitJob()
	a.awaitStatus("/readyz", http.StatusOK)
}

func TestAWarmJobIsReplacedAndNeverDemoted(t *testing.T) {
	s := newScene(t)
	a, b := s.leader("a", shortLease+" --warm --rejoin", ""), s.standby("b", warm, "")
	s.run(0, "leaderexec", "step-down", "job")
	b.awaitJob()
	fresh := a.awaitLoad(2)
	b.Signal(syscall.SIGTERM)
	if second := a.awaitTerm(2); second.PID != fresh.PID || second.PID == a.awaitJob().PID {
		s.Fatalf("the terms: %+v", a.starts())
	}
}

func TestMaxRunCountsFromActivation(t *testing.T) {
	s := newScene(t)
	a, b := s.leader("a", warm, ""), s.standby("b", warm+" --max-run=2", "")
	a.stillLeads(7)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.awaitExit(124)
}

func TestAHookAlongsideAWarmJob(t *testing.T) {
	s := newScene(t)
	a := s.start("a", warm, "", `--on-started=echo "$LEADER_PID $LEADER_FENCING_TOKEN ${LEADER_FD-none}" >hook; until [ -e go ]; do sleep 0.05; done`)
	s.awaitFile("hook", "none\n")
	s.awaitRenewals("job", 1)
	a.neverStarted()
	s.write("go", "")
	told := a.awaitJob()
	s.wantIn(s.read("hook"), strconv.Itoa(told.PID)+" "+strconv.FormatUint(told.Token, 10))
}

// A job that a hook promotes holds the witness's lock from its start, so each of these has one candidate.
func TestAPromotedJobIsGoneBeforeTheRelease(t *testing.T) {
	eachCase(t, map[string]string{"fails": "exit 1", "hangs": "sleep 600"}, func(s *scene, hook string) {
		a := s.launch("a", s.command("leaderexec", "--lease=job", "--warm", "--hook-timeout=2", "--health-cmd=grep -qs start evidence",
			"--on-started="+hook, "--", "env", "-u", "LEADER_FD", "witness", "-drain=1s", ".", "a"))
		a.awaitLog("leading")
		s.leader("b", longLease, "")
		a.awaitExit(75)
		s.wantIn(a.log(), "--on-started failed, so the job is stopped", "reason=hook-failed")
		if len(s.Entries(rig.End, "a")) != 1 {
			s.Fatal("the job had no time to drain")
		}
	})
}

func TestAPromotingHookDiesWithLeaderexec(t *testing.T) {
	s := newScene(t)
	a := s.start("a", warm, "", "--on-started=exec witness -deaf -daemon . "+rig.Hook)
	s.await("the hook runs", func() bool { return len(s.Entries(rig.Start, rig.Hook)) > 0 })
	b := s.standby("b", warm, "")
	a.Signal(syscall.SIGKILL)
	b.awaitJob()
	a.neverStarted()
}

func TestAWarmServerThatDaemonises(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", warm, "")
	b := s.launch("b", s.command("leaderexec", "--lease=job", "--warm", "--linger=forever", "--", "setsid", "-f", "witness", ".", "b"))
	b.awaitLoad(1)
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.Signal(syscall.SIGTERM)
	b.awaitExit(0)
	b.awaitSignal(syscall.SIGTERM)
}

func TestAWarmStandbyThatFailedItsLastCheckGoesLast(t *testing.T) {
	s := newSerialScene(t)
	a := s.leader("a", longLease, "")
	standby := func(name string) (*candidate, *checkServer) {
		health := s.newCheckServer(http.StatusOK)
		c := s.start(name, warm+" --health-interval=0.5 --health-retries=1000 --health-url="+health.url, "")
		c.awaitLog(" in the queue")
		return c, health
	}
	b, health := standby("b")
	c, _ := standby("c")
	health.status.Store(http.StatusInternalServerError)
	b.awaitLog("health check failed (2 of")
	a.Signal(syscall.SIGTERM)
	s.awaitOrder("a c")
	c.Signal(syscall.SIGTERM) // It is still better than nobody.
	s.awaitOrder("a c b")
}
