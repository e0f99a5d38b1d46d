package simulation

import (
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/feature/notice"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// A ledger is what has become of the keys or ticks of a job with --retries and --ping.
type ledger struct {
	*world
	retries int
	delay   time.Duration
	// failsWith is the chance that a try fails.
	failsWith float64
	// failures counts the tries whose runner saw the failure recorded.
	failures map[string]int
	failedAt map[string]time.Duration
	// reports counts those of failures, and claimed has the notices whose claim has been won.
	reports map[string]int
	claimed map[string]bool
}

func (w *world) newLedger() *ledger {
	return &ledger{
		world:     w,
		retries:   1 + w.random.IntN(3),
		delay:     oneOf(w, 0, w.timing.Retry, w.timing.Lease/2),
		failsWith: oneOf(w, 0.6, 1),
		failures:  map[string]int{},
		failedAt:  map[string]time.Duration{},
		reports:   map[string]int{},
		claimed:   map[string]bool{},
	}
}

func (l *ledger) flags() string {
	return fmt.Sprintf(" --retries=%d --retry-delay=%v --ping=http://monitor", l.retries, l.delay)
}

// job checks each start of a try.
func (l *ledger) job(key string) behaviour {
	job := behaviour{runs: 1 + l.upTo(l.timing.Lease/4), drains: l.upTo(l.timing.Lease)}
	if l.chance(l.failsWith) {
		job.status = 1
	}
	job.started = func() {
		if l.failures[key] > l.retries {
			l.fail("too many tries: %s runs again after %d failures", key, l.failures[key])
		}
		failedAt, hasFailed := l.failedAt[key]
		if hasFailed && failedAt > l.calmAt && l.now-failedAt < l.delay*9/10 {
			l.fail("an early retry: %s runs again %v after its failure", key, l.now-failedAt)
		}
	}
	job.exited = func() {
		if job.status != 0 {
			l.failedAt[key] = l.now
		}
	}
	return job
}

func (l *ledger) countFailure(result supervisor.Result) {
	run, found := runs.StartedBy(result.Acquired)
	_, unrecorded := runs.RecordLate(result.Acquired, result.LastSeen, result.Outcome())
	if found && result.Run == lease.Failed && unrecorded == nil {
		l.failures[run.Key]++
	}
}

// retriedKeys has a storm hit candidates that retry a key, and are restarted whenever they exit.
func retriedKeys(w *world) {
	l := w.newLedger()
	keyNow := func() string { return fmt.Sprint("v", int64(min(w.now, w.calmAt)/(4*w.timing.Lease))) }
	replicas := w.replicas(func(i int, m *machine) *process {
		key := keyNow()
		p := m.candidate(node(i), "--lease=a --once="+key+l.flags())
		p.term.job = func() behaviour {
			job := l.job(key)
			job.exited = nil // These clocks may be far off, so a retry may be early.
			return job
		}
		p.exited = func(why error) { l.countFailure(p.result(why)) }
		return p
	})
	w.storm(replicas, climate{leases: []string{"a"}})
}

// A reporter does for a daemon what package notify does with the real Follower.
type reporter struct {
	*ledger
	program  *program
	follower *notice.Follower
}

// newReporter lasts as long as the daemon's current program.
func (l *ledger) newReporter(d *daemon) *reporter {
	schedule := d.scheduler.Schedule()
	follower := &notice.Follower{ID: fmt.Sprint("follower", l.random.Uint32()), NextStart: schedule.Next}
	r := &reporter{ledger: l, program: d.program, follower: follower}
	r.program.configure = func(p *process) {
		p.term.job = func() behaviour {
			run, _ := runs.StartedBy(p.term.acquired)
			follower.Started(run)
			return l.job(run.Key)
		}
	}
	r.keepLooking()
	return r
}

func (r *reporter) keepLooking() {
	if r.program.isOver {
		return
	}
	for _, claim := range r.follower.Saw(r.get("a"), r.program.clocks().Wall) {
		r.pursue(claim)
	}
	r.after(r.timing.Retry, r.keepLooking)
}

func (r *reporter) attemptEnded(result supervisor.Result) {
	started, found := runs.StartedBy(result.Acquired)
	if !found || r.program.isOver {
		return
	}
	r.countFailure(result)
	r.follower.Started(started)
	run, claim := r.follower.Ended(result.Outcome(), r.program.clocks().Wall)
	if run.IsFinal() && run.Result != lease.Succeeded {
		r.reports[run.Key]++
	}
	if claim != nil {
		r.pursue(claim)
	}
}

func (r *reporter) pursue(claim *notice.Claim) {
	editor := r.program.edit("reporter", "a", supervisor.Forever, claim.Step)
	r.program.retries = append(r.program.retries, editor)
	editor.exited = func(error) {
		claim.Close()
		if !claim.Won {
			return
		}
		r.reports[claim.Run.Key]++
		if !editor.hasWritten() {
			return // The Lease does not list the run.
		}
		if r.claimed[claim.Run.Notice.ID] {
			r.fail("reported twice: %s", claim.Run.Key)
		}
		r.claimed[claim.Run.Notice.ID] = true
	}
}

func (p *process) hasWritten() bool { return p.writes > 0 }

// retriedTicks has a storm, and then ticks that always fail: one uses up its retries, one meets a pause,
// and one is interrupted with nobody to take it over. Each must be reported once.
func retriedTicks(w *world) {
	duration := w.timing.Lease
	w.calmAt = 6 * duration
	period := 10*duration + 20*time.Second
	l := w.newLedger()
	b := newBook(runs.RerunInterrupted, nil)
	b.ledger = l
	var daemons []*daemon
	for i := range 2 + w.random.IntN(2) {
		daemons = append(daemons, b.daemon(w.newMachine(0), node(i), "--schedule="+(2*duration).String()+l.flags()))
	}
	for w.run(w.upTo(duration)); w.stormy() && w.failure == nil; w.run(w.upTo(duration)) {
		if d := oneOf(w, daemons...); !d.current.dead && d.current.term != nil {
			w.inject(d.current, "a", false)
		}
	}
	w.run(6*duration + w.longest)

	// A new schedule gives each tick the time for all its tries.
	for i, d := range daemons {
		d.lose()
		daemons[i] = b.daemon(w.goodMachine(), node(i), "--schedule="+period.String()+l.flags())
	}
	l.failsWith = 1
	w.run(4*duration + 10*time.Second)
	schedule := daemons[0].scheduler.Schedule()
	tick := schedule.Next(epoch.Add(w.now))
	wantOneReport := func(what string) {
		key := runs.PeriodKey(tick)
		tick = schedule.Next(tick)
		w.runUntil(tick.Sub(epoch)-time.Second, nil)
		if l.reports[key] != 1 {
			w.fail("a tick that %s was reported %d times", what, l.reports[key])
		}
	}

	first := runs.PeriodKey(tick)
	wantOneReport("used up its retries")
	if l.failures[first] != l.retries+1 {
		w.fail("a retry was lost: %d tries with --retries %d", l.failures[first], l.retries)
	}

	w.await("a tick runs", period, func() bool { return runnerAmong(daemons) >= 0 })
	w.operate("pause returns", pause.Begin(2*duration, lease.About{}))
	wantOneReport("met a pause")

	for _, d := range daemons[1:] {
		d.lose()
	}
	w.await("a tick runs", period, func() bool { return runnerAmong(daemons) >= 0 })
	w.operate("step-down returns", yield.StepDown(2*duration, lease.About{}))
	wantOneReport("nobody took over")
	if slices.ContainsFunc(runs.Periods(w.get("a")), runs.Run.IsUnreported) {
		w.fail("a failure is left unreported: %+v", runs.Periods(w.get("a")))
	}
}
