package simulation

import (
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/election"
	"leaderexec/lock/feature/pause"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/scheduler"
)

// A daemon is leaderexec with --schedule: the real Loop and Finisher, restarted whenever they end.
type daemon struct {
	*program
	book      *book
	flags     string
	scheduler *schedule.Ticks
	// isLost keeps it from restarting.
	isLost bool
	tried  map[time.Time]bool
	// reporter is nil unless the book has a ledger.
	reporter *reporter
}

// A book is what the jobs of all daemons have done.
type book struct {
	rerun  runs.Rerun
	length func() time.Duration
	starts map[time.Time]int
	// settled holds the ticks whose success has been seen on the Lease.
	settled  map[time.Time]bool
	requests map[string]*request
	// ledger, if set, supplies the jobs instead.
	ledger *ledger
}

func newBook(rerun runs.Rerun, length func() time.Duration) *book {
	return &book{rerun, length, map[time.Time]int{}, map[time.Time]bool{}, map[string]*request{}, nil}
}

func (b *book) daemon(m *machine, identity, flags string) *daemon {
	d := &daemon{book: b, flags: "--lease=a --rerun-if=" + string(b.rerun) + " " + flags}
	d.bootOn(m, identity)
	return d
}

func (d *daemon) boot() { d.bootOn(d.machine, d.identity) }

func (d *daemon) bootOn(m *machine, identity string) {
	g := m.newProgram(m.wire(d.flags, identity, m.clocks().Wall))
	d.program = g
	d.scheduler = g.features.Ticks
	d.isLost = false
	d.tried = map[time.Time]bool{}
	g.configure = func(p *process) { p.term.job = d.job }
	if d.book.ledger != nil {
		d.reporter = d.book.ledger.newReporter(d)
	}
	g.exited = d.restartSoon
	loop := scheduler.Loop{
		Lease:             "a",
		LeaseDuration:     m.timing.Lease,
		Ticks:             d.scheduler,
		Requests:          g.features.Taker,
		RetryRegistration: m.chance(0.5),
		Attempter:         d,
		Editor:            g,
		Idler:             g,
		Publisher:         g,
		Log:               zerolog.Nop(),
	}
	g.launch(func() { g.finisher.BeforeExit(g, loop.Run()) })
}

// Attempt also notes which ticks the Lease shows as done.
func (d *daemon) Attempt(extra ...election.Feature) supervisor.Result {
	reporter := d.reporter // The daemon may have been restarted by the end of the attempt.
	result := d.program.Attempt(extra...)
	if reporter != nil {
		reporter.attemptEnded(result)
	}
	d.book.read(d.get("a"))
	return result
}

func (d *daemon) restartSoon() {
	ended := d.program
	d.after(d.upTo(d.timing.Lease), func() {
		if d.program == ended && !d.isLost {
			d.boot()
		}
	})
}

// lose is the loss of its machine, which does not come back by itself.
func (d *daemon) lose() {
	d.isLost = true
	d.kill()
}

func (b *book) read(r lease.Record) {
	for _, run := range runs.Periods(r) {
		if tick, _ := time.Parse(time.RFC3339, run.Key); run.Result == lease.Succeeded {
			b.settled[tick] = true
		}
	}
}

func (d *daemon) job() behaviour {
	b, tick, tried := d.book, d.scheduler.Tick(), d.tried
	job := behaviour{runs: 1 + b.length(), drains: d.upTo(d.timing.Lease)}
	if d.stormy() && d.chance(0.2) {
		job.status = 1
	}
	if request, taken := d.features.Taker.CurrentRequest(); taken {
		return d.requestedJob(request.ID, job)
	}
	job.started = func() {
		d.log("%s runs the tick of %v", d.identity, tick.Sub(epoch))
		switch b.starts[tick]++; {
		case b.settled[tick] || b.starts[tick] > 1 && b.rerun == runs.RerunNever:
			d.fail("the tick of %v ran twice", tick.Sub(epoch))
		case tried[tick] && d.skew == 0:
			d.fail("%s tried the tick of %v again", d.identity, tick.Sub(epoch))
		}
		tried[tick] = true
	}
	return job
}

// runnerAmong returns the index of the daemon whose job is running, or -1.
func runnerAmong(daemons []*daemon) int {
	return slices.IndexFunc(daemons, func(d *daemon) bool { return d.current.leading() })
}

// wantEach fails unless each tick in a span of the world's time has run once.
func (w *world) wantEach(b *book, d *daemon, from, to time.Duration) {
	schedule := d.scheduler.Schedule()
	for tick := schedule.Next(epoch.Add(from)); tick.Before(epoch.Add(to)); tick = schedule.Next(tick) {
		if b.starts[tick.UTC()] != 1 {
			w.fail("a tick was lost: that of %v ran %d times, with no fault", tick.Sub(epoch), b.starts[tick.UTC()])
		}
	}
}

// ticks has daemons with wrong and stepped clocks, long runs, and perhaps two schedules.
func ticks(w *world) {
	lease := w.timing.Lease
	w.calmAt = 6 * lease
	period := max(lease*oneOf[time.Duration](w, 1, 2, 4)/2, 2*time.Second).Truncate(time.Second)
	specs := []time.Duration{period, oneOf(w, period, period, (period * 3 / 2).Truncate(time.Second))}
	b := newBook(oneOf(w, runs.RerunFailed, runs.RerunInterrupted, runs.RerunNever), func() time.Duration {
		if w.stormy() && w.chance(0.3) {
			return w.upTo(2 * period)
		}
		return w.upTo(period / 20)
	})
	// Others must not keep a tick waiting for long.
	w.timing.Retry = min(w.timing.Retry, period/8)
	ridesOut := w.chance(0.3)
	var daemons []*daemon
	for i := range 2 + w.random.IntN(2) {
		m := w.newMachine(oneOf(w, 0, 0, period/4, 3*period, 7*period))
		if ridesOut {
			m.timing.RideOut = 2 * lease
			m.timing.Grows = true
		}
		daemons = append(daemons, b.daemon(m, node(i), "--schedule="+specs[i%2].String()+oneOf(w, "", "", " --catch-up=0")))
	}
	for w.run(w.upTo(lease)); w.stormy() && w.failure == nil; w.run(w.upTo(lease)) {
		d := oneOf(w, daemons...)
		if i := runnerAmong(daemons); i >= 0 && w.chance(0.7) {
			d = daemons[i]
		}
		switch {
		case w.chance(0.2):
			d.skew = w.upTo(3*period) - period + 1
			w.log("the clock of %s is set %v off", d.identity, d.skew)
		case d.current.dead:
		case ridesOut && w.chance(0.5):
			w.injectOutage(d.current)
		case d.current.term == nil && w.chance(0.3):
			d.kill()
		default:
			w.inject(d.current, "a", false)
		}
	}
	for _, d := range daemons {
		d.skew = w.upTo(period/20) + 1
	}
	from := w.calmAt + 5*lease + 7*period + 3*time.Second + w.longest
	w.runUntil(from+4*period, nil)
	for _, d := range daemons {
		// A tick of one schedule that comes during a run of the other is missed.
		if specs[0] == specs[1] || !strings.Contains(d.flags, "--catch-up") {
			w.wantEach(b, d, from, from+3*period)
		}
	}
}

// failover loses a machine in the middle of a run, and then all of them between ticks.
func failover(w *world) {
	lease := w.timing.Lease
	period, length := 8*lease+6*time.Second, lease/2
	b := newBook(runs.RerunInterrupted, func() time.Duration { return length })
	catchUp := oneOf(w, 0, period)
	flags := "--schedule=" + period.String() + " --catch-up=" + catchUp.String()
	w.run(w.upTo(period))
	began := w.now
	daemons := []*daemon{b.daemon(w.goodMachine(), node(0), flags)}
	w.run(w.upTo(time.Second))
	daemons = append(daemons, b.daemon(w.goodMachine(), node(1), flags))
	schedule := daemons[0].scheduler.Schedule()
	runner := func() int { return runnerAmong(daemons) }
	if w.await("the first tick runs", period+lease, func() bool { return runner() >= 0 }); w.failure != nil {
		return
	}
	victim := daemons[runner()]
	first := victim.scheduler.Tick()
	if first.Before(epoch.Add(began)) {
		w.fail("a new schedule caught up")
	}
	w.run(w.upTo(length / 2))
	victim.current.crash(w.chance(0.5))
	victim.isLost = true
	if epoch.Add(began + time.Second).After(first) {
		return // The other started too late to be there for it.
	}
	w.await("the run is taken up", 3*lease+time.Second, func() bool { return b.settled[first] })

	for _, d := range daemons {
		d.lose()
	}
	missed := schedule.Next(schedule.Next(first))
	w.runUntil(missed.Sub(epoch)+time.Second+w.upTo(period/2), nil)
	b.daemon(w.goodMachine(), node(2), flags)
	w.runUntil(missed.Sub(epoch)+period+lease, nil)
	if want := min(int(catchUp), 1); b.starts[schedule.Next(first)] != 0 || b.starts[missed] != want || b.starts[schedule.Next(missed)] != 1 {
		w.fail("with --catch-up %v the wrong ticks were caught up: %v", catchUp, b.starts)
	}
}

// deathInAPause loses the holder's machine during a pause. The first tick after the pause must not wait for the Lease to expire.
func deathInAPause(w *world) {
	duration := w.timing.Lease
	period := 4*duration + 4*time.Second
	b := newBook(runs.RerunInterrupted, func() time.Duration { return period / 2 })
	var daemons []*daemon
	for i := range 2 {
		daemons = append(daemons, b.daemon(w.goodMachine(), node(i), "--schedule="+period.String()))
	}
	w.run(period)
	runner := func() int { return runnerAmong(daemons) }
	w.await("no tick runs", period, func() bool { return runner() < 0 })
	if w.await("a tick runs", period, func() bool { return runner() >= 0 }); w.failure != nil {
		return
	}
	victim := daemons[runner()]
	next := victim.scheduler.Schedule().Next(victim.scheduler.Tick())
	w.operate("pause returns", pause.Begin(0, lease.About{}))
	victim.lose()
	w.runUntil(next.Sub(epoch)-duration/2, nil)
	w.operate("unpause returns", pause.End)
	longestHook := w.timing.Retry / 2
	w.await("the tick after a pause starts on time", next.Sub(epoch)-w.now+longestHook+time.Second, func() bool { return b.starts[next] == 1 })
}

// rivalJobs has two different commands on one Lease. They never overlap, and the Lease must show the conflict.
func rivalJobs(w *world) {
	period := 2 * w.timing.Lease
	b := newBook(runs.RerunInterrupted, func() time.Duration { return w.upTo(period / 20) })
	b.daemon(w.goodMachine(), node(0), "--schedule="+period.String()+" -- backup db1")
	b.daemon(w.goodMachine(), node(1), "--schedule="+period.String()+" -- backup db2")
	w.run(4 * period)
	w.await("the conflict is noted", period, func() bool {
		periods := runs.Periods(w.get("a"))
		return schedule.ConflictOf(w.get("a")).Tick == periods[len(periods)-1].Key
	})
}
