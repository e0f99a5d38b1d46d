package simulation

import (
	"errors"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock"
)

// A process is one run of leaderexec: the real Election, with a model of the
// driver, the supervisor and the guard around it.
type process struct {
	*machine
	id       string
	elector  lock.Elector
	election *lock.Election
	watches  map[int]*watch
	wakeAt   clock.Instant

	dead        bool
	pausedUntil time.Duration
	backlog     []func(lock.Now)

	job *job
	// length is how long a job runs if left alone, and how it then ends.
	length  func() (time.Duration, lock.Result)
	started func(*process)
	ended   func(lock.Result)
	exited  func(why error)
}

// A job ignores its stop signal for as long as it may.
type job struct {
	leases         []string
	killAt         clock.Instant
	stopping, gone bool
}

func (m *machine) newProcess(identity string, elector lock.Elector, policies ...lock.Policy) *process {
	m.posted++
	p := &process{machine: m, id: fmt.Sprintf("%s#%d", identity, m.posted), elector: elector, watches: map[int]*watch{}}
	p.election = lock.NewElection(lock.Config{
		ID: p.id, Identity: identity, Elector: elector, Timing: m.timing, Policies: policies, Seed: m.random.Uint64(),
	}, m.clocks())
	p.exited = func(error) {}
	m.after(0, func() { p.deliver(func(lock.Now) {}) })
	return p
}

// deliver hands the supervisor an event, as soon as it is not frozen.
func (p *process) deliver(event func(lock.Now)) {
	if p.dead {
		return
	}
	if p.now < p.pausedUntil {
		p.backlog = append(p.backlog, event)
		return
	}
	event(p.clocks())
	requests, wakeAt := p.election.Advance(p.clocks())
	for _, request := range requests {
		p.send(request)
	}
	if wakeAt != clock.Never && (wakeAt < p.wakeAt || p.wakeAt <= p.clocks().Mono) {
		p.wakeAt = wakeAt
		p.after(p.until(wakeAt), func() {
			if p.wakeAt == wakeAt {
				p.wakeAt = 0
				p.deliver(func(lock.Now) {})
			}
		})
	}
	p.supervise(p.election.Status())
}

func (p *process) send(request lock.Request) {
	name, answered := request.Record.Name, false
	answer := func(record lock.Record, err error) {
		if !answered {
			answered = true
			p.deliver(func(now lock.Now) { p.election.Answer(now, request, record, err) })
		}
	}
	switch request.Op {
	case lock.Read, lock.Write:
		p.call(func() (lock.Record, error) {
			if request.Op == lock.Read {
				return p.get(name), nil
			}
			return p.swap(request.Record)
		}, answer)
		p.after(p.until(p.clocks().Mono.Add(request.Timeout)), func() { answer(lock.Record{}, errors.New("timeout")) })
	case lock.Watch, lock.Unwatch:
		if old := p.watches[request.Seat]; old != nil {
			old.closed = true
		}
		if request.Op == lock.Unwatch {
			return
		}
		if p.polling {
			p.after(time.Millisecond, func() { answer(lock.Record{}, lock.IncurableError{Err: lock.ErrDenied}) })
			return
		}
		w := &watch{machine: p.machine, name: name, report: func(record lock.Record) {
			p.deliver(func(now lock.Now) { p.election.Report(now, request, record) })
		}}
		p.watches[request.Seat], p.world.watches = w, append(p.world.watches, w)
		if record := p.get(name); record.Exists() {
			w.send(record)
		}
		if p.stormy() && p.chance(0.3) {
			p.after(p.upTo(3*p.timing.Lease), func() { w.closed = true; answer(lock.Record{}, errServer) })
		}
	}
}

func (p *process) supervise(status lock.Status) {
	switch {
	case status.Phase == lock.Done:
		p.die()
		p.exited(status.Err)
	case status.Phase != lock.Leading && status.Phase != lock.Lost:
	case p.job == nil && status.Phase == lock.Leading:
		p.startJob(status)
	case p.job != nil && !p.job.gone:
		p.extend(status.KillAt)
		if status.Phase == lock.Lost {
			p.stop(p.timing.Lease, true)
		} else if status.Yield.Reason != "" {
			p.stop(p.upTo(p.timing.Lease), false)
		}
	}
}

func (p *process) startJob(status lock.Status) {
	p.job = &job{}
	for _, lease := range status.Held.Leases {
		p.job.leases = append(p.job.leases, lease.Name)
	}
	p.jobStarted(p.id, p.job.leases, status.Held.Token)
	p.extend(status.KillAt)
	if p.started != nil {
		p.started(p)
	}
	if length, result := p.length(); length > 0 {
		p.after(length, func() {
			if !p.job.stopping {
				p.endJob(lock.Outcome{Result: result, Faulty: result == lock.Failed, Exit: map[lock.Result]int{lock.Failed: 1}[result]})
			}
		})
	}
}

// extend is the guard, which kills on time whatever state the supervisor is in.
func (p *process) extend(killAt clock.Instant) {
	if killAt == p.job.killAt {
		return
	}
	p.job.killAt = killAt
	p.after(p.until(killAt), func() {
		if p.job.killAt == killAt {
			p.endJob(lock.Outcome{Result: lock.Interrupted, Exit: lock.ExitInterrupted, Faulty: true})
		}
	})
}

func (p *process) stop(drain time.Duration, faulty bool) {
	if !p.job.stopping {
		p.job.stopping = true
		p.after(drain, func() { p.endJob(lock.Outcome{Result: lock.Interrupted, Exit: lock.ExitInterrupted, Faulty: faulty}) })
	}
}

func (p *process) killJob(result lock.Result) bool {
	if p.job == nil || p.job.gone {
		return false
	}
	p.job.gone = true
	p.jobEnded(p.id, p.job.leases)
	if p.ended != nil {
		p.ended(result)
	}
	return true
}

func (p *process) endJob(outcome lock.Outcome) {
	if !p.killJob(outcome.Result) {
		return
	}
	// Sometimes a hook runs, with the outcome written ahead of the release.
	hook := time.Duration(0)
	if p.chance(0.3) {
		hook = p.upTo(p.timing.Retry * 2)
		p.deliver(func(lock.Now) { p.election.Conclude(outcome) })
	}
	p.after(hook+p.upTo(2*time.Millisecond), func() {
		p.deliver(func(now lock.Now) { p.election.Conclude(outcome); p.election.Leave(now) })
	})
}

// terminate is SIGTERM.
func (p *process) terminate() {
	p.deliver(func(now lock.Now) {
		if p.job == nil {
			p.election.Leave(now)
		} else {
			p.stop(p.upTo(p.timing.Lease), false)
		}
	})
}

func (p *process) freeze(d time.Duration) {
	if p.now < p.pausedUntil {
		return
	}
	p.pausedUntil = p.now + d
	p.after(d, func() {
		// Timers and replies race when a process wakes.
		p.random.Shuffle(len(p.backlog), func(i, j int) { p.backlog[i], p.backlog[j] = p.backlog[j], p.backlog[i] })
		backlog := p.backlog
		p.backlog = nil
		for _, event := range backlog {
			p.deliver(event)
		}
	})
}

var errCrashed = errors.New("crashed")

// crash is SIGKILL if the guard survives, and else the loss of the machine.
func (p *process) crash(guardSurvives bool) {
	if p.dead {
		return
	}
	p.die()
	p.killJob(lock.Interrupted)
	if guardSurvives {
		for _, name := range p.elector.Names() {
			p.newProcess("releaser", lock.All(name), lock.ReleaseFor(p.id))
		}
	}
	p.exited(errCrashed)
}

func (p *process) die() {
	p.dead = true
	for _, w := range p.watches {
		w.closed = true
	}
}

func (p *process) leading() bool { return p.job != nil && !p.job.gone && !p.job.stopping }
