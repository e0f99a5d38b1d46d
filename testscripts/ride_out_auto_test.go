package testscripts

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// --ride-out auto, and the peers of scheduled jobs.

const growing = shortLease + " --ride-out=auto"

// awaitStated waits until a Lease states at least so many seconds.
func (s *scene) awaitStated(name string, seconds int32) {
	s.Helper()
	s.await(fmt.Sprintf("Lease %s states %d s", name, seconds), func() bool {
		time.Sleep(100 * time.Millisecond)
		stated := s.lease(name).Spec.LeaseDurationSeconds
		return stated != nil && *stated >= seconds
	})
}

// runningJob waits for the first job, and returns its host and the other one.
func (s *scene) runningJob(a, b *candidate) (holder, standby *candidate) {
	s.Helper()
	hasStarted := func(c *candidate) bool { return strings.Contains(c.log(), "leaderexec: leading") }
	s.await("a job starts", func() bool { return len(s.Entries(rig.Start)) > 0 && (hasStarted(a) || hasStarted(b)) })
	if hasStarted(a) {
		return a, b
	}
	return b, a
}

// triggerLongRun starts a run of cron-job, and does not wait for its end.
func (s *scene) triggerLongRun(hosts ...*candidate) {
	for _, c := range hosts {
		c.awaitStatus("/readyz", http.StatusOK)
	}
	s.launch("trigger", s.command("leaderexec", "trigger", "cron-job"))
}

func (s *scene) wantOneUndisturbedRun() {
	s.Helper()
	if starts, signals := s.Entries(rig.Start), s.Entries(rig.Signal); len(starts) != 1 || len(signals) > 0 {
		s.Fatalf("want one run and no signal, got %+v and %+v", starts, signals)
	}
}

// This has the default timing, because --lease-duration would turn the default off.
func TestACrontabSurvivesAnOutageByDefault(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.postgresStore()
	relay, store := s.postgresRelay()
	s.write("tab", s.cronLine("job", "@every 2s", ""))
	holder, standby := s.runningJob(s.crontab("a", store+listening), s.crontab("b", store+listening))
	standby.awaitLog("is a peer of")
	s.rideOutAnOutage(holder, relay)
	s.wantOneUndisturbedRun()

	s.check(syscall.Kill(s.Entries(rig.Start)[0].PID, syscall.SIGTERM))
	holder.awaitLog(" succeeded")
}

func TestACrontabWithoutListenIsQuiet(t *testing.T) {
	slow(t)
	s := newScene(t)
	s.write("tab", s.cronLine("job", "@every 1s", ""))
	holder, standby := s.runningJob(s.crontab("a", ""), s.crontab("b", ""))
	standby.awaitLog("it has no --listen")
	s.awaitRenewals("cron-job", 2)
	s.wantNotIn(holder.log()+standby.log(), "error:", "warning:")
	if count := strings.Count(standby.log(), "no --listen"); count != 1 {
		s.Errorf("the standby says it %d times", count)
	}
}

func TestAShortRunGetsNoPeers(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	var offers atomic.Int32
	proxy.Tamper(countBodiesWith("leaderexec/offers", &offers))
	s.write("tab", s.cronLine("job", "@every 1s", "-for=300ms"))
	// With this duration, no run lasts until its first renewal even on a busy machine.
	flags := "--lease-duration=300 --ride-out=auto" + listening + via
	s.crontab("a", flags)
	s.crontab("b", flags)
	s.awaitTicks(4, "job")
	if offers.Load() > 0 {
		s.Errorf("%d writes have an offer", offers.Load())
	}
}

// Each case is a way in which a standby can have no tick to wait for.
func TestAScheduledStandbyStaysAPeer(t *testing.T) {
	slow(t)
	type scenario struct {
		spec string
		// beforeOutage and duringOutage may be nil.
		beforeOutage func(*scene)
		duringOutage func(s *scene, standby *candidate)
	}
	eachCase(t, map[string]scenario{
		"while ticks come":   {spec: "@every 1s"},
		"in a triggered run": {spec: "0 0 29 2 *"},
		"during a pause": {spec: "@every 1s", beforeOutage: func(s *scene) {
			s.runLine(0, "pause cron-job")
			s.awaitRenewals("cron-job", 4)
		}},
		"when its line is edited": {spec: "@every 1s", duringOutage: func(s *scene, standby *candidate) {
			s.replaceFile("tab", "EDITED=1\n"+s.read("tab"))
			standby.Signal(syscall.SIGHUP)
			s.await("it has reloaded", func() bool { return strings.Count(standby.log(), "is loaded") > 1 })
		}},
	}, func(s *scene, c scenario) {
		relay, via := s.relay()
		s.write("tab", s.cronLine("job", c.spec, ""))
		a, b := s.crontab("a", rideOut+via), s.crontab("b", rideOut+via)
		if !strings.HasPrefix(c.spec, "@every") {
			s.triggerLongRun(a, b)
		}
		holder, standby := s.runningJob(a, b)
		standby.awaitLog("is a peer of")
		if c.beforeOutage != nil {
			c.beforeOutage(s)
		}
		relay.Cut()
		if c.duringOutage != nil {
			c.duringOutage(s, standby)
		}
		holder.awaitLog("riding out an outage")
		s.waitSeconds(7)
		relay.Restore()
		relay.Reset()
		holder.awaitLog("renewals work again")
		s.awaitRenewals("cron-job", 4)
		s.wantOneUndisturbedRun()

		// The Lease states more than waitTimeout, so only a peer can free it in time.
		holder.awaitStatus("/metrics", http.StatusOK, `leaderexec_peers{lease="cron-job"} 1`)
		holder.Signal(syscall.SIGSTOP)
		s.await("the Lease is taken from the holder", func() bool { return s.holder("cron-job") != holder.name })
	})
}

func TestACrontabStopsDuringAnOutage(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	s.write("tab", s.cronLine("job", "@every 1s", "")+s.cronLine("idle", "@yearly", "-for=0"))
	flags := rideOut + via + " --stop-delay=1"
	holder, standby := s.runningJob(s.crontab("a", flags), s.crontab("b", flags))
	standby.awaitLog("is a peer of")
	relay.Cut()
	holder.awaitLog("riding out an outage")
	for _, c := range []*candidate{holder, standby} {
		c.Signal(syscall.SIGTERM)
		c.awaitExit(143)
	}
}

// Without a limit, the attempt to record the run would last for five minutes.
func TestACrontabStopsDuringAnOutageAlthoughItsRunHasJustEnded(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	s.write("tab", s.cronLine("job", "@every 1s", ""))
	a := s.crontab("a", rideOut+via+" --stop-delay=10m")
	s.awaitTicks(1, "job")
	relay.Cut()
	a.awaitLog("riding out an outage")
	a.Signal(syscall.SIGTERM)
	a.awaitLog("starting no more runs")
	s.waitASecond() // The job's supervisor gets the signal separately.
	s.check(syscall.Kill(s.Entries(rig.Start)[0].PID, syscall.SIGTERM))
	a.awaitExit(143)
	s.wantError(a.log(), "could not be recorded")
}

func TestAReplicaThatDiesYoungIsReplacedWithoutAPeer(t *testing.T) {
	slow(t)
	s := newScene(t)
	for _, name := range []string{"first", "second"} {
		s.leader(name, growing+" --revision=broken", "").Signal(syscall.SIGSTOP)
	}
	s.leader("fixed", growing+" --revision=fixed", "") // A fixed 5m would outlast waitTimeout.
}

func TestAnOutageLongerThanTheJobsAgeStopsIt(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", growing+via, "")
	relay.Cut()
	a.awaitExit(75)
	s.wantError(a.log(), "leadership lost", "as long as the job had run, up to 5m0s")
}

// Each waiter has seen the term grow, and must wait for the last duration and not the first. The
// holder's job ignores signals, so it runs until its kill deadline, and the scene fails on an overlap.
func TestOtherElectorsWaitForAGrownDuration(t *testing.T) {
	slow(t)
	eachCase(t, map[string]func() []string{
		"the last release": func() []string { return []string{lastRelease.get(), "--lease=job", shortLease} },
		"stock client-go":  func() []string { return []string{stockBinary.get(), "-lease-duration=6s"} },
	}, func(s *scene, build func() []string) {
		command := append(build(), "witness", s.dir, "waiter") // The term must not grow during a build.
		relay, via := s.relay()
		a := s.leader("a", growing+via, stubbornJob)
		waiter := s.launch("waiter", s.command(command...))
		s.awaitStated("job", 20)
		relay.Cut()
		a.awaitLog("riding out an outage")
		waiter.awaitJob()
		a.awaitExit(75)
		waiter.Signal(syscall.SIGTERM) // Stock would leave its job behind on SIGKILL.
		s.await("the waiter exits", waiter.Exited)
	})
}

func TestTheLastReleaseIsAPeerOfAGrowingHolder(t *testing.T) {
	slow(t)
	s := newScene(t)
	released := binary{s, lastRelease.get(), ""}
	relay, via := s.relay()
	a := s.leader("a", growing+listening+via, stubbornJob)
	old := released.start("old", rideOut+via, "")
	old.awaitLog("this standby is a peer of a")
	s.awaitStated("job", 20)
	s.rideOutAnOutage(a, relay)
	a.stillLeads(3)
	a.awaitMetric("peers 1")
	a.Signal(syscall.SIGSTOP)
	old.awaitJob()
}

func TestACrontabOfTheLastReleaseWaitsForAGrowingRun(t *testing.T) {
	slow(t)
	s := newScene(t)
	released := lastRelease.get()
	relay, via := s.relay()
	s.write("tab", s.cronLine("job", "@every 1s", stubbornJob))
	a := s.crontab("a", growing+via)
	s.awaitTicks(1, "job")
	old := s.launch("old", s.command(released, "--lease=cron", "--crontab=tab", "--identity=old", shortLease))
	old.awaitLog(" is held by ")
	s.awaitStated("cron-job", 20)
	s.rideOutAnOutage(a, relay)
	s.wantOneUndisturbedRun()
	relay.Cut()
	s.awaitTicks(2, "job")
	s.wantIn(old.log(), "leading")
}

// rideOutAnOutage cuts the holder off for just longer than its short renew deadline.
func (s *scene) rideOutAnOutage(holder *candidate, relay *cluster.Relay) {
	s.Helper()
	relay.Cut()
	holder.awaitLog("riding out an outage")
	relay.Restore()
	relay.Reset()
	holder.awaitLog("renewals work again")
}

func countBodiesWith(text string, count *atomic.Int32) cluster.Tamper {
	return func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(text)) {
			count.Add(1)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		upstream.ServeHTTP(w, r)
	}
}
