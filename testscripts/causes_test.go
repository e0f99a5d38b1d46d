package testscripts

import (
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// "status NAME" says why the last term ended, on any host.

func TestStatusGivesTheCauseOfTheLastTerm(t *testing.T) {
	const secret = "hunter2"
	type ending struct {
		args   []string
		status int
		want   string
	}
	eachCase(t, map[string]ending{
		"a failure": {[]string{"-c", "echo " + secret + "; exit 3"}, 3, "the command exited with status 3"},
		"a crash":   {[]string{"-c", "kill -SEGV $$"}, 139, "the command was killed by SIGSEGV"},
		"a kill":    {[]string{"-c", "kill -KILL $$"}, 137, "killed by SIGKILL, which leaderexec did not send"},
		"a limit":   {[]string{"--max-run=0.2", "sleep", "600"}, 124, "still running after --max-run 200ms"},
		"a hook":    {[]string{"--on-started=exit 4 # " + secret, "true"}, 75, "--on-started failed: exit status 4"},
		"a health check": {
			[]string{
				"--health-cmd=echo " + secret + "; exit 5", "--health-interval=1", "--health-retries=1",
				"--health-start-period=0", "sleep", "600",
			},
			75, "the health check failed: ",
		},
	}, func(s *scene, e ending) {
		s.runLine(e.status, "--lease=job", e.args...)
		s.wantIn(s.runLine(0, "status job"), "Nobody holds", e.want, "see leaderexec's log on host")
		asJSON := s.runLine(0, "status job -o json")
		s.wantIn(asJSON, e.want)
		s.wantNotIn(asJSON, secret)
	})
}

func TestStatusNamesTheSignalAndTheNextHolder(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", "", "")
	b := s.standby("b", "", "")
	b.awaitLog("place 1")
	s.wantIn(s.runLine(0, "status job"), "a has held", "b is next")
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	s.wantIn(s.runLine(0, "status job"), "b has held", "leaderexec got SIGTERM")
}

func TestStatusGivesAnOutageAsTheCause(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.postgresStore()
	relay, via := s.postgresRelay()
	a := s.leader("a", shortLease+" --rejoin"+via, "")
	relay.Cut()
	a.awaitLog("term ended")
	relay.Restore()
	s.await("the term is recorded", func() bool { return len(s.report(store, "job").History) > 0 })
	s.wantIn(s.runLine(0, "status job"+store), "renew", "Check the store and the network")
}

func TestStatusNamesTheCommandThatEndsAPause(t *testing.T) {
	s := newScene(t)
	s.runLine(0, "--lease=job true")
	s.runLine(0, "pause job --message=migration")
	s.wantIn(s.runLine(0, "status job"), "is paused since", "migration", `"leaderexec unpause job `)
	s.wantIn(s.runLine(0, "status"), "job is paused with no end")
	s.wantIn(s.runLine(0, "status --check"), "job is paused with no end")
	s.wantIn(s.runLine(0, "status job -o json"), `"problem": "job is paused with no end`)
}

func TestStatusHasNoRowForAMistypedName(t *testing.T) {
	s := newScene(t)
	said := s.runLine(0, "status typo")
	s.wantIn(said, `there is no Lease "typo"`)
	s.wantNotIn(said, "STATE")
}

func TestTheCommandInStatusFreesADeadHolder(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.localStore()
	a := s.leader("a", soonSilent+store, "")
	a.loseMachine()
	s.awaitStale(store)
	s.wantIn(s.runLine(0, "status job -o json"+store), `"freeTime"`)
	s.run(0, "sh", "-c", s.suggestedCommands(s.runLine(0, "status job"+store))[0])
	said := s.runLine(0, "status job -o wide"+store)
	s.wantIn(said, "Nobody holds", "forced to step down")
	s.wantNotIn(said, "(75)") // The job never returned that.
}

func TestStatusSaysThatAHolderIsNotReady(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+listening+" --revision=v1 --ready-timeout=1", "", "--ready-cmd=echo private; test -e ready")
	s.awaitAnnotation("unready", "exit status 1")
	s.wantIn(s.runLine(0, "status job"), "Its job has failed the ready check for")
	s.wantNotIn(s.annotations(""), "private")
	a.awaitStatus("/metrics", 200, "\nleaderexec_ready_overdue 1\n")
	s.runLine(0, "status --check")

	s.write("ready", "")
	a.awaitStatus("/metrics", 200, "\nleaderexec_ready_overdue 0\n")
	s.runLine(0, "pause job")
	a.awaitStatus("/metrics", 200, "\nleaderexec_paused_without_end 1\n")
}

func TestCheckFailsAServiceThatHasStayedDown(t *testing.T) {
	s := newScene(t)
	releasedLongAgo := func(l *coordination.Lease) {
		l.Spec.RenewTime = new(meta.NewMicroTime(time.Now().Add(-2 * time.Minute)))
	}
	s.runLine(1, "--lease=job false")
	s.edit(releasedLongAgo)
	s.runLine(0, "status --check")

	s.runLine(1, "--lease=job --rejoin false")
	s.edit(releasedLongAgo)
	s.wantIn(s.runLine(1, "status --check"), "job has had no holder since", "exited with status 1")
}

func TestADeadWaiterThatTrialsPassLeavesTheQueue(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.leader("a", longLease+" --revision=v1 --prove-after=0.1", "")
	s.awaitAnnotation("revisions", `"proven":["v1"]`)
	dead := s.standby("dead", longLease+" --revision=v1", "")
	dead.awaitLog("place 1")
	s.standby("alive", longLease+" --revision=v1", "").awaitLog("place 2")
	supervisor, guard := dead.supervisor(), dead.guard()
	s.freeze(supervisor)
	s.check(syscall.Kill(guard, syscall.SIGKILL))
	s.check(syscall.Kill(supervisor, syscall.SIGKILL))

	s.leader("new", longLease+" --revision=v2", "")
	s.await("only live waiters are listed", func() bool {
		queue := s.report("", "job").Queue
		return len(queue) == 2 && queue[0].Identity == "alive" && queue[1].Identity == "a"
	})
}
