package testscripts

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

// Holders that ride out outages and then die: silence, and step-down --force.

// soonSilent is for a holder that is silent after 3s, and does not expire during a test.
const soonSilent = "--lease-duration=3 --ride-out=5m"

// loseMachine kills a leader's processes so that none of them can release the Lease.
func (c *candidate) loseMachine() {
	s := c.scene
	s.Helper()
	starts := c.starts()
	job, guard := starts[len(starts)-1].PID, c.guard()
	c.Signal(syscall.SIGSTOP)
	s.await(c.name+" is stopped", func() bool { return rig.Stat(c.PID()).State == 'T' })
	s.check(syscall.Kill(guard, syscall.SIGSTOP))
	s.check(syscall.Kill(job, syscall.SIGKILL))
	s.check(syscall.Kill(guard, syscall.SIGKILL))
	c.Signal(syscall.SIGKILL)
	c.Wait()
	s.awaitGone(job)
}

// forceAdvice matches a message that gives its warnings in order, and captures the command.
var forceAdvice = regexp.MustCompile(`may still be running on host \S+ until \d{4}-\S+Z at the latest\. ` +
	`Confirm that it is dead, and only then end the wait: "(leaderexec step-down .* --namespace [^\s"]+)"`)

// suggestedCommands returns the commands in a text, and fails on any --force without the warnings.
func (s *scene) suggestedCommands(text string) (commands []string) {
	s.Helper()
	for _, match := range forceAdvice.FindAllStringSubmatch(text, -1) {
		commands = append(commands, match[1])
	}
	if len(commands) == 0 || len(commands) != strings.Count(text, "--force") {
		s.Fatalf("want a warning before each --force in:\n%s", text)
	}
	return commands
}

// pasteAdvice waits for a standby to suggest a command, and gives that to a shell.
func (c *candidate) pasteAdvice() string {
	c.scene.Helper()
	c.awaitLog("--force")
	return c.scene.run(0, "sh", "-c", c.scene.suggestedCommands(c.log())[0])
}

func (s *scene) awaitStale(store string) {
	s.Helper()
	s.await("the holder is stale", func() bool {
		time.Sleep(300 * time.Millisecond) // Each check starts a process.
		return s.report(store, "job").State == "stale"
	})
}

// keepsItsJob is stillLeads for a leader that was stopped, whose job gets the SIGCONT too.
func (c *candidate) keepsItsJob() {
	s := c.scene
	s.Helper()
	s.awaitRenewals("job", 2)
	if c.Exited() || !s.Running("job") || s.startOrder() != c.name {
		s.Fatalf("%s should have kept its job; the starts are %q", c.name, s.startOrder())
	}
}

func TestForcingADeadHolder(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.runLine(0, "--lease=job --once=v1"+store+" true")
		a := s.leader("a", soonSilent+store, "")
		b := s.standby("b", shortLease+listening+store, "")
		b.awaitStatus("/readyz", http.StatusOK)

		a.loseMachine()
		b.awaitStatus("/readyz", http.StatusServiceUnavailable, "a has stopped renewing", "--force a ")
		b.awaitLog("--force")
		s.wantError(b.log(), "a has stopped renewing", "must wait 5m")
		s.wantError(s.runLine(125, "step-down job --force=b"+store), "b is not the holder", "held by a")
		b.neverStarted()

		s.wantIn(b.pasteAdvice(), `the term of a on Lease "job" is over`)
		b.awaitJob()
		b.awaitStatus("/readyz", http.StatusOK)
		s.wantIn(s.runLine(0, "status job -o wide"+store), "v1", "succeeded", "died", "asked to step down by")
		s.wantError(s.runLine(125, "step-down job --force=a"+store), "held by b")
	})
}

func TestForceRefusesAHolderThatRenews(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, "")
		s.wantError(s.runLine(125, "step-down job --force=a"+store), "a renewed", "counts as alive")
		s.wantError(s.run(125, strings.Fields("env LEADEREXEC_FORCE=a leaderexec step-down job"+store)...), "a renewed")
		s.wantNotIn(s.annotations(store), "step-down")
		if a.Exited() || len(a.signals()) > 0 {
			s.Fatal("the holder was disturbed")
		}
	})
}

func TestForceRefusesAHolderThatComesBackWhileItWatches(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", soonSilent, "")
	a.Signal(syscall.SIGSTOP)
	s.awaitStale("")

	// The command's second read is held back until the holder has renewed.
	proxy, via := s.proxy()
	var requests atomic.Int32
	hasRenewed := make(chan struct{})
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if requests.Add(1) > 1 {
			select {
			case <-hasRenewed:
			case <-r.Context().Done():
			}
		}
		upstream.ServeHTTP(w, r)
	})
	force := s.launch("force", s.command(strings.Fields("leaderexec step-down job --force=a"+via)...))
	force.awaitLog("watching whether a still renews")
	a.Signal(syscall.SIGCONT)
	s.awaitRenewals("job", 1)
	close(hasRenewed)
	force.awaitExit(125)
	s.wantError(force.log(), "a renewed", "just now")
	a.keepsItsJob()
}

func TestForceWithNoDeadJobToVouchFor(t *testing.T) {
	s := newScene(t)
	s.wantIn(s.runLine(0, "step-down job --force=a"), `there is no Lease "job"`)
	s.runLine(0, "--lease=job --identity=a true")
	s.wantIn(s.runLine(0, "step-down job --force=a"), "nobody holds")
	s.runLine(0, "--lease=job --identity=a --hold=1h true")
	s.wantError(s.runLine(125, "step-down job --force=a"), "that is a hold")
	s.foreignLease("other", "java", 3600, time.Now().Add(-2*time.Hour))
	s.wantError(s.runLine(125, "step-down other --force=java"), "is not leaderexec")
	s.wantError(s.runLine(125, "step-down --force job"), "takes the holder's name")
	s.wantError(s.runLine(125, "step-down job --force="), "--force is empty")
	if s.holder("job") != "a" || s.holder("other") != "java" {
		s.Fatal("a refusal has changed a Lease")
	}
}

func TestAForceThatSeemsToFailIsRecognized(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.leader("a", soonSilent, "").loseMachine()
	s.awaitStale("")
	proxy, via := s.proxy()
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method != http.MethodPut {
			upstream.ServeHTTP(w, r)
			return
		}
		upstream.ServeHTTP(discardResponse(), detach(r))
		http.Error(w, "etcdserver: request timed out", http.StatusInternalServerError)
	})
	s.wantIn(s.runLine(0, "step-down job --force=a"+via), "trying again", "is over")
	s.wantFree("job")
}

func TestAForcedHolderThatWasAliveKillsItsJobWhenItComesBack(t *testing.T) {
	slow(t)
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", soonSilent+store+" --grace=300", stubbornJob)
		a.Signal(syscall.SIGSTOP)
		s.awaitStale(store)
		s.runLine(0, "step-down job --force=a"+store)
		if !s.Running("job") {
			s.Fatal("the job should still be running")
		}
		a.Signal(syscall.SIGCONT)
		a.awaitExit(75)
		s.wantError(a.log(), "leadership lost", "someone else changed the holder")
		if state := s.report(store, "job").State; s.Running("job") || state != "free" {
			s.Fatalf("the Lease is %s, and the job's state is running = %t", state, s.Running("job"))
		}
	})
}

func TestForceBesideTheLastRelease(t *testing.T) {
	slow(t)
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		a := first.leader("a", soonSilent, "")
		b := second.standby("b", shortLease, "")
		a.loseMachine()
		s.awaitStale(first.store)
		s.runLine(0, "step-down job --force=a"+first.store)
		b.awaitJob()
	})
}

func TestForcingEachLeaseOfASet(t *testing.T) {
	slow(t)
	s := newScene(t)
	set := " --lease=job,extra" + s.localStore()
	s.leader("a", soonSilent+set, "").loseMachine()
	b := s.start("b", shortLease+set, "")
	s.await("both are reported", func() bool { return strings.Count(b.log(), "--force") == 2 })
	for _, command := range s.suggestedCommands(b.log()) {
		b.neverStarted()
		s.run(0, "sh", "-c", command)
	}
	b.awaitJob()
}

func TestAWaiterAcrossAPoolSaysThatItWillBeSlow(t *testing.T) {
	slow(t)
	type sides struct{ holder, waiter, held string }
	eachCase(t, map[string]sides{
		"behind a slot":      {holder: " --slots=1", held: "job-0"},
		"behind a plain run": {waiter: " --slots=1", held: "job"},
	}, func(s *scene, flags sides) {
		a := s.leader("a", soonSilent+listening+flags.holder, "")
		b := s.start("b", rideOut+flags.waiter, "")
		b.awaitLog(fmt.Sprintf("would wait up to 5m27s if the holder of Lease %q were lost", flags.held))
		b.awaitStatus("/readyz", http.StatusOK)

		a.loseMachine()
		b.awaitStatus("/readyz", http.StatusServiceUnavailable, "step-down "+flags.held+" --force a ")
		if flags.held != "job" {
			s.wantError(s.runLine(125, "step-down job --force=a"), `holds the slot "job-0"`)
		}
		b.pasteAdvice()
		b.awaitJob()
	})
}

func TestTheSuggestedCommandIsSafeToPaste(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.postgresStore()
	separator := "?"
	if strings.Contains(store, "?") {
		separator = "&"
	}
	store += separator + "sslpassword=hunter2"
	const identity = `--identity=it's $(touch hacked) \`
	s.leader("a", soonSilent+store+" --namespace=team", "", identity).loseMachine()
	b := s.start("b", shortLease+store+" --namespace=team", "")
	b.pasteAdvice()
	b.awaitJob()
	s.wantNotIn(b.log(), "hunter2")
	if s.exists("hacked") {
		s.Fatal("the shell ran a part of the holder's name")
	}
}

func TestStepDownPointsToForceForASilentHolder(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.leader("a", soonSilent, "").loseMachine()
	s.awaitStale("")
	s.suggestedCommands(s.runLine(123, "step-down job --wait=0"))
	waiting := s.launch("waiting", s.command("leaderexec", "step-down", "job"))
	waiting.pasteAdvice()
	waiting.awaitExit(0)
}

// This is "kubectl delete -f" and then "apply": the old pod could not release, and was still on trial.
func TestANewStandbyBehindADeadHolderIsNeverReady(t *testing.T) {
	cases := map[string]string{"no revision": "", "the same revision": " --revision=v1 --prove-after=1h"}
	eachCase(t, cases, func(s *scene, revision string) {
		s.leader("old", soonSilent+revision, "").loseMachine()
		b := s.start("new", rideOut+revision, "")
		s.await("it names the command", func() bool {
			status, body := b.get("/readyz")
			if status == http.StatusOK {
				s.Fatal("it was ready")
			}
			return strings.Contains(body, "--force old ")
		})
		b.pasteAdvice()
		b.awaitJob()
		b.awaitStatus("/readyz", http.StatusOK)
		s.wantNotIn(s.revisions(""), "failures")
	})
}

func TestAWaiterExplainsADeletion(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.leader("a", soonSilent, "").loseMachine()
	b := s.start("b", rideOut, "")
	b.awaitLog("--force")
	s.check(s.leases().Delete(context.Background(), "job", meta.DeleteOptions{}))
	b.awaitLog("was deleted")
	s.wantError(b.log(), "has restarted the wait", "may still be running on host", "restart this process")
	b.awaitStatus("/readyz", http.StatusServiceUnavailable, "was deleted")

	b.Signal(syscall.SIGTERM)
	b.awaitExit(143)
	b.neverStarted()
	s.leader("restarted", rideOut, "")
}

func TestAStandbyIsReadyAgainOnceASilentHolderRenews(t *testing.T) {
	slow(t)
	s := newScene(t)
	a := s.leader("a", soonSilent, "")
	b := s.standby("b", shortLease+listening, "")
	a.Signal(syscall.SIGSTOP)
	b.awaitStatus("/readyz", http.StatusServiceUnavailable, "has stopped renewing")
	a.Signal(syscall.SIGCONT)
	b.awaitStatus("/readyz", http.StatusOK)
	a.keepsItsJob()
}

func TestAnOutageIsNoSilence(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", rideOut+via, "")
	b := s.standby("b", shortLease+listening+via, "")
	b.awaitStatus("/readyz", http.StatusOK)
	wantReadyFor := func(seconds int) {
		for range seconds {
			s.waitASecond()
			if status, body := b.get("/readyz"); status != http.StatusOK {
				s.Fatalf("the standby is not ready: %s", body)
			}
		}
	}
	relay.Cut()
	wantReadyFor(10)
	relay.Restore()
	wantReadyFor(2)
	a.stillLeads(2)
	s.wantNotIn(b.log(), "--force")
}

func TestACrontabOnlyLogsASilentHolder(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.localStore()
	s.write("tab", s.cronLine("a", "@every 1s", ""))
	holder := s.crontab("a", soonSilent+store)
	holder.awaitJob()
	holder.loseMachine()
	b := s.crontab("b", rideOut+store)
	b.awaitLog("--force")
	s.wantError(b.log(), "a has stopped renewing")
	if status, body := b.get("/readyz"); status != http.StatusOK {
		s.Fatalf("the crontab is not ready: %s", body)
	}
	b.pasteAdvice()
	holder.awaitTerm(2) // The witness has the job's name on every host.
}

func TestShortRunsRemoveTheOffersOfDeadStandbys(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", rideOut, "")
	b := s.peer("b", "")
	b.Signal(syscall.SIGSTOP)
	s.check(syscall.Kill(b.guard(), syscall.SIGKILL))
	b.Signal(syscall.SIGKILL)
	a.Signal(syscall.SIGTERM)
	a.awaitExit(0)
	s.offerOf("b")

	s.runLine(0, "--lease=job "+rideOut+" true")
	if offers := s.lease("job").Annotations["leaderexec/offers"]; offers != "" {
		s.Fatalf("the offers are still %s", offers)
	}
}
