package testscripts

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/testscripts/rig"
)

const pipeline = "--lease=job --identity=pipeline "

func (s *scene) awaitHold(store, holder string) {
	s.Helper()
	s.await("the hold is "+holder+"'s", func() bool {
		r := s.report(store, "job")
		return r.Holder == holder && r.State == "held" && r.Until.After(time.Now())
	})
}

func TestAPipelineKeepsTheLeaseBetweenItsSteps(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		ours := binary{s, "leaderexec", store}
		s.wantIn(ours.run(75, pipeline+"--resume true"), "no hold to resume")
		s.wantIn(ours.run(1, pipeline+"--hold=1h --message=release false"), "is kept for pipeline until")
		waiter := s.startQueued("waiter", longLease+store+" --priority=9")
		s.wantIn(waiter.log(), "held by pipeline", " until ", ": release")
		s.wantNotIn(waiter.log(), "warning")
		ours.run(123, "--lease=job --no-wait true")
		s.wantIn(ours.run(75, "--lease=job --identity=other --resume true"), "held by pipeline")

		// Two concurrent steps take turns.
		second := s.leader("second", longLease+store+" --resume --hold=1h", "", "--identity=pipeline")
		third := s.standby("third", longLease+store+" --resume --hold=2h", "-for=0", "--identity=pipeline")
		second.Signal(syscall.SIGTERM)
		third.awaitExit(0)
		ours.run(0, pipeline+"--resume --hold=3h")
		if until := time.Until(s.report(store, "job").Until); until < 170*time.Minute || until > 3*time.Hour {
			s.Fatalf("the hold has %v left", until)
		}
		waiter.neverStarted()
		ours.run(0, pipeline+"--resume")
		waiter.awaitExit(0)
		ours.run(75, pipeline+"--resume")
	})
}

func TestAHoldExpiresByTheWallClock(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		ours := binary{s, "leaderexec", store}
		before := time.Now()
		ours.run(0, pipeline+"--hold=3")
		if ours.run(0, "--lease=job true"); time.Since(before) < 3*time.Second {
			s.Fatal("the hold was cut short")
		}

		ours.run(0, pipeline+"--hold=1")
		s.await("it has run out", func() bool { return s.report(store, "job").State == "free" })
		ours.run(75, pipeline+"--resume true")
		ours.run(0, "step-down job")
		table, _, _ := strings.Cut(s.earlierRelease(firstRelease.get(), store).run(0, "status job"), "\n\n")
		s.wantNotIn(table, "pipeline")
	})
}

func TestOthersWaitForAHoldUntilItIsEnded(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--lease=job", "--identity=freeze", "--hold=3d")
	s.run(123, firstRelease.get(), "--lease=job", "--no-wait", "true")
	old := binary{s, firstRelease.get(), ""}.standby("old", shortLease, "-for=0")
	if seconds := *s.lease("job").Spec.LeaseDurationSeconds; seconds != 3*24*3600 {
		s.Fatalf("other electors see a duration of %d s", seconds)
	}
	old.neverStarted()
	s.run(0, "leaderexec", "step-down", "job")
	old.awaitExit(0)
}

func TestWhichEndsOfATermLeaveAHold(t *testing.T) {
	type ending struct {
		flags string
		end   func(*scene, *candidate)
		holds bool
	}
	eachCase(t, map[string]ending{
		"TERM":             {"", func(_ *scene, c *candidate) { c.Signal(syscall.SIGTERM) }, true},
		"killed":           {"", func(_ *scene, c *candidate) { c.Signal(syscall.SIGKILL) }, true},
		"max-run":          {" --max-run=1", func(*scene, *candidate) {}, true},
		"step-down":        {"", func(s *scene, _ *candidate) { s.run(0, "leaderexec", "step-down", "job") }, false},
		"the guard killed": {"", func(s *scene, c *candidate) { s.check(syscall.Kill(rig.Guard(c.PID()), syscall.SIGKILL)) }, false},
	}, func(s *scene, e ending) {
		step := s.leader("step", longLease+" --hold=1h --grace=0.2"+e.flags, "-daemon")
		e.end(s, step)
		if step.Wait(); !e.holds {
			s.wantFree("job")
			s.wantError(step.log(), "is not kept for step")
		} else if s.awaitHold("", "step"); s.Running("job") {
			s.Fatal("the hold was written while the job lived")
		}
	})
}

func TestAnOldHoldAnnotationDoesNotFreeALiveJob(t *testing.T) {
	s := newScene(t)
	s.run(0, strings.Fields("leaderexec "+pipeline+"--hold=300")...)
	stale := s.lease("job").Annotations["leaderexec/term"]
	step := s.leader("step", longLease+" --resume", "", "--identity=pipeline")
	step.Signal(syscall.SIGSTOP)
	s.edit(func(lease *coordination.Lease) { lease.Annotations["leaderexec/term"] = stale })
	s.run(123, strings.Fields("leaderexec "+pipeline+"--wait=2 true")...)
}

// dropRepliesAfterWrite has every request go unanswered, from the first update with the given text on. That one is stored all the same.
func (s *scene) dropRepliesAfterWrite(text string) (via string) {
	proxy, via := s.proxy()
	var cut atomic.Bool
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method == http.MethodPut && strings.Contains(string(body), text) && !cut.Swap(true) {
			upstream.ServeHTTP(discardResponse(), r)
		}
		if cut.Load() {
			http.Error(w, "cut", http.StatusBadGateway)
			return
		}
		upstream.ServeHTTP(w, r)
	})
	return via
}

func TestAnExtensionThatIsCutOffLeavesAHold(t *testing.T) {
	eachCase(t, map[string]string{"with --resume": " --resume", "without": ""}, func(s *scene, resume string) {
		const freeze = "leaderexec --lease=job --identity=freeze --lease-duration=3 --hold=3d"
		s.run(0, strings.Fields(freeze+" --message=release")...)
		waiter := s.standby("deploy", shortLease, "")
		s.wantError(s.run(125, strings.Fields(freeze+resume+s.dropRepliesAfterWrite(""))...), "may not be extended")
		if r := s.report("", "job"); r.Until.IsZero() || r.Message != "release" {
			s.Fatalf("the Lease is %+v", r)
		}
		waiter.neverStarted()
	})
}

func TestAHoldWhoseReplyIsLostMayStand(t *testing.T) {
	s := newScene(t)
	log := s.run(125, strings.Fields("leaderexec --lease=job --identity=freeze --lease-duration=3 --hold=3d"+s.dropRepliesAfterWrite(`"reserved":true`))...)
	s.wantError(log, "may or may not be kept", "leaderexec status job")
	s.awaitHold("", "freeze")
}

func TestARevisionIsLeftUntriedBehindAHold(t *testing.T) {
	s := newScene(t)
	ours := binary{s, "leaderexec", ""}
	ours.run(0, pipeline+"--hold=1h")
	pod := s.standby("pod", longLease+" --revision=new"+noProof, "")
	pod.awaitLog("place 1")
	ours.run(0, pipeline+"--resume --hold=1h")
	step := s.leader("step", longLease+" --resume --hold=1h", "", "--identity=pipeline")
	step.stillLeads(3)
	step.Signal(syscall.SIGTERM)
	step.awaitExit(0)
	s.wantNotIn(s.annotations(""), "failures")
	pod.neverStarted()
	ours.run(0, pipeline+"--resume")
	pod.awaitJob()
}
