package simulation

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"leaderexec/internal/cli"
	"leaderexec/internal/clock"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// A process is one run of leaderexec: the real election, wired by the real
// command line, and the real term. The two drivers and the guard are models.
type process struct {
	*machine
	id       string
	names    []string
	election *lock.Election
	term     *driver // Nil for an edit.
	// gate is set for one that is warm.
	gate    *lock.Gate
	warm    bool
	watches []*watch
	wakeAt  clock.Instant

	// connected is unset until a handshake has been made, and again after a timeout.
	connected bool
	// wrote holds the Leases on which a write has worked, after which a refusal is not incurable.
	wrote []bool

	dead        bool
	pausedUntil time.Duration
	backlog     []func(lease.Now)

	account
	exited func(why error)
}

type wiring func(identity string, started time.Time) lock.Config

// wirings saves parsing the same flags a million times.
var wirings sync.Map

// parsing is held because urfave/cli has global state.
var parsing sync.Mutex

func (w *world) wire(flags string) wiring {
	line := "--lease-duration=" + w.timing.Lease.String() + " " + flags
	if w.timing != lease.TimingFor(w.timing.Lease) {
		line += " --retry-period=" + w.timing.Retry.String()
	}
	if known, ok := wirings.Load(line); ok {
		return known.(wiring)
	}
	parsing.Lock()
	defer parsing.Unlock()
	parsed, err := cli.ElectionFor(strings.Fields(line)...)
	if err != nil {
		panic(fmt.Sprintf("%s: %v", line, err))
	}
	wirings.Store(line, wiring(parsed))
	return parsed
}

// candidate starts one with the given flags. The policies come first, as a rejoining one's do.
func (m *machine) candidate(identity, flags string, first ...lock.Policy) *process {
	config := m.wire(flags)(identity, m.clocks().Wall)
	if config.Policies = append(first, config.Policies...); m.firstRelease {
		config.Policies = []lock.Policy{lock.Succession(lock.Priority{})}
	}
	var gate *lock.Gate
	if m.warmShare > 0 && m.chance(m.warmShare) {
		gate = new(lock.Gate)
		config.Policies = append([]lock.Policy{gate}, config.Policies...)
	}
	p := m.start(config)
	p.gate, p.warm = gate, gate != nil
	p.term = newDriver(p)
	for _, policy := range config.Policies {
		if revision, ok := policy.(*lock.Revision); ok {
			p.term.revision = revision
		}
	}
	return p
}

// edit starts a process that makes one.
func (m *machine) edit(who, lease string, edit *lock.Edit) *process {
	return m.start(lock.Config{Identity: who, Elector: election.All(lease), Timing: m.timing, Edit: edit})
}

func (m *machine) start(config lock.Config) *process {
	m.posted++
	config.ID, config.Seed = config.Identity+"#"+strconv.Itoa(m.posted), m.random.Uint64()
	names := config.Elector.Names()
	p := &process{
		machine: m, id: config.ID, names: names, election: lock.NewElection(config, m.clocks()),
		watches: make([]*watch, len(names)), wrote: make([]bool, len(names)), account: m.newAccount(len(names)), exited: func(error) {},
	}
	m.after(0, p.wake)
	return p
}

func (p *process) wake() { p.deliver(nil) }

// deliver hands the supervisor an event, as soon as it is not frozen.
func (p *process) deliver(event func(lease.Now)) {
	if p.dead {
		return
	}
	if p.now < p.pausedUntil {
		p.backlog = append(p.backlog, event)
		return
	}
	now := p.clocks()
	if event != nil {
		event(now)
	}
	for again := true; again && !p.dead; {
		requests, wakeAt := p.election.Advance(now)
		for _, request := range requests {
			p.send(request)
		}
		status, termWakeAt := p.election.Status(), clock.Never
		if again = false; p.term != nil {
			again, termWakeAt = p.term.drive(now, status)
		}
		if status.Phase == election.Done && (p.term == nil || p.term.over()) {
			p.exit(status.Err)
		}
		p.wakeBy(min(wakeAt, termWakeAt), now.Mono)
	}
}

func (p *process) wakeBy(at, now clock.Instant) {
	if at != clock.Never && (at < p.wakeAt || p.wakeAt <= now) {
		p.wakeAt = at
		p.after(p.until(at), func() {
			if p.wakeAt == at {
				p.wakeAt = 0
				p.wake()
			}
		})
	}
}

func (p *process) send(request election.Request) {
	p.checkRequest(request)
	answered := false
	answer := func(record lease.Record, err error) {
		if !answered {
			answered = true
			p.deliver(func(now lease.Now) { p.election.Answer(now, request, record, err) })
		}
	}
	if request.Op == election.Watch || request.Op == election.Unwatch {
		p.watch(request, answer)
		return
	}
	call := func() {
		p.call(func() (lease.Record, error) { return p.serve(request) }, answer)
	}
	if p.connected || p.roundTrip == 0 {
		call()
	} else {
		p.after(2*p.roundTrip, func() { // TCP, then TLS.
			if !answered {
				p.connected = true
				call()
			}
		})
	}
	p.after(p.until(p.mono().Add(request.Timeout)), func() {
		p.connected = p.connected && answered
		answer(lease.Record{}, errTimeout)
	})
}

func (p *process) serve(request election.Request) (lease.Record, error) {
	if request.Op == election.Read {
		return p.get(request.Record.Name), nil
	}
	if p.now >= p.refusedUntil {
		p.wrote[request.Seat] = true
		return p.write(request.Record)
	}
	if p.refusesLate {
		_, _ = p.write(request.Record)
	}
	if p.wrote[request.Seat] {
		return lease.Record{}, lease.Refused(lease.ErrDenied)
	}
	return lease.Record{}, lease.IncurableError{Err: lease.Refused(lease.ErrDenied)}
}

func (p *process) watch(request election.Request, end func(lease.Record, error)) {
	if old := p.watches[request.Seat]; old != nil {
		old.closed = true
	}
	if request.Op == election.Unwatch {
		return
	}
	if p.polling {
		p.after(time.Millisecond+p.roundTrip, func() { end(lease.Record{}, lease.IncurableError{Err: lease.ErrDenied}) })
		return
	}
	w := &watch{machine: p.machine, name: request.Record.Name, busyTo: p.now + p.roundTrip, report: func(record lease.Record) {
		p.deliver(func(now lease.Now) { p.election.Report(now, request, record) })
	}}
	p.watches[request.Seat], p.server.watches = w, append(p.server.watches, w)
	if record := p.get(w.name); record.Exists() {
		w.send(record)
	}
	if p.stormy() && p.chance(0.3) {
		p.after(p.upTo(3*p.timing.Lease), func() { w.closed = true; end(lease.Record{}, errServer) })
	}
}

func (p *process) freeze(d time.Duration) {
	if p.now < p.pausedUntil {
		return
	}
	p.pausedUntil, p.frozenFor = p.now+d, p.frozenFor+d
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
	p.term.guard.orphan(guardSurvives)
	p.exited(errCrashed)
}

func (p *process) exit(why error) {
	p.log("%s exits: %v", p.id, why)
	p.die()
	p.checkExit(why)
	p.exited(why)
}

func (p *process) die() {
	p.dead = true
	for _, w := range p.watches {
		if w != nil {
			w.closed = true
		}
	}
}
