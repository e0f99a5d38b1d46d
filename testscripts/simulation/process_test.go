package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/clock"
	"leaderexec/internal/config"
	"leaderexec/internal/wiring"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/lease"
)

// A process is one run of leaderexec: the real election, wired by the real
// command line, and the real term. The two drivers and the guard are models.
type process struct {
	*machine
	id       string
	names    []string
	election *election.Election // Nil for an edit.
	features wiring.ElectionSetup
	term     *driver // Nil for an edit.
	// gate is set for one that is warm.
	gate    *queue.WarmGate
	warm    bool
	watches []*watch
	// wantedAt is when the process has asked to be woken. wakeAt is on the agenda, and may be earlier.
	wantedAt, wakeAt clock.Instant
	// session is nil unless the store is a database.
	session *session

	// connected is unset until a handshake has been made, and again after a timeout.
	connected bool
	// wrote holds the Leases on which a write has worked, after which a refusal is not incurable.
	wrote []bool

	dead        bool
	pausedUntil time.Duration
	// Until stalledUntil the election runs, but the term hears nothing of it.
	stalledUntil time.Duration
	backlog      []func(lease.Now)

	account
	exited func(why error)
}

// configs saves parsing the same flags a million times.
var configs sync.Map

// wire gives a process the features that the binary would.
func (m *machine) wire(flags, identity string, started time.Time) wiring.ElectionSetup {
	line := "leaderexec --lease-duration=" + m.timing.Lease.String() + " " + flags
	if m.timing.Retry != lease.TimingFor(m.timing.Lease).Retry {
		line += " --retry-period=" + m.timing.Retry.String()
	}
	if m.timing.RideOut > 0 {
		line += rideOutFlags(m.timing)
		m.longest = max(m.longest, m.timing.Stated().Lease)
	}
	known, ok := configs.Load(line)
	if !ok {
		parsed, err := config.Parse(strings.Fields(line+" -- job"), nil)
		if err != nil {
			panic(fmt.Sprintf("%s: %v", line, err))
		}
		known, _ = configs.LoadOrStore(line, parsed)
	}
	return wiring.NewElection(wiring.ElectionInputs{Job: &known.(*config.Config).Job, Identity: identity, Started: started, Log: zerolog.Nop()})
}

// rideOutFlags limits a growing duration with --max-run, which the model of the term does not enforce.
func rideOutFlags(timing lease.Timing) string {
	if timing.Grows {
		return " --ride-out=auto --max-run=" + timing.RideOut.String()
	}
	return " --ride-out=" + timing.RideOut.String()
}

// candidate starts one with the given flags. The policies come first, as a rejoining one's do.
func (m *machine) candidate(identity, flags string, first ...election.Feature) *process {
	return m.start(m.wire(flags, identity, m.clocks().Wall), first...)
}

func (m *machine) start(features wiring.ElectionSetup, first ...election.Feature) *process {
	config := features.Config
	p := m.newProcess(config.Identity, config.Requirement.Names())
	if m.warmShare > 0 && m.chance(m.warmShare) {
		p.gate, p.warm = new(queue.WarmGate), true
		first = append([]election.Feature{p.gate}, first...)
	}
	config.ID, config.Seed, config.Features = p.id, m.random.Uint64(), slices.Concat(first, config.Features)
	if p.session != nil {
		p.session.configure(&config)
	}
	p.election, p.features = election.New(config, m.clocks()), features
	p.term, m.processes = newDriver(p), append(m.processes, p)
	p.listen()
	m.after(0, p.wake)
	return p
}

// mostNeighbours is more than any scenario has slots.
const mostNeighbours = 4

func (m *machine) newProcess(identity string, names []string) *process {
	m.started++
	room := len(names) + mostNeighbours
	p := &process{
		machine: m, id: identity + "#" + strconv.Itoa(m.started), names: names,
		watches: make([]*watch, room), wrote: make([]bool, room), account: m.newAccount(room), exited: func(error) {},
	}
	if m.database != nil {
		p.session = newSession(p)
	}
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
	for again, rounds := p.election != nil, 0; again && !p.dead; rounds++ {
		if rounds > 1000 {
			p.fail("a candidate is in a busy loop")
			return
		}
		requests, wakeAt := p.election.Advance(now)
		for i := range requests {
			p.carryOut(&requests[i])
		}
		status := p.election.Status()
		var termWakeAt clock.Instant
		if again, termWakeAt = false, clock.Never; p.now >= p.stalledUntil {
			again, termWakeAt = p.term.drive(now, status)
		}
		if status.Phase == election.Done && p.term.over() {
			p.exit(status.Err)
		}
		p.wakeBy(min(wakeAt, termWakeAt), now.Mono)
	}
}

func (p *process) carryOut(request *election.Request) {
	if request.Op == election.Ask {
		p.ask(*request)
		return
	}
	p.springTrap(*request)
	p.send(*request, func(now lease.Now, record lease.Record, err error) {
		p.election.Answer(now, *request, record, err)
	})
}

// wakeBy resets the process's timer. As in the real drivers, an earlier setting no longer wakes it.
func (p *process) wakeBy(at, now clock.Instant) {
	p.wantedAt = at
	isCovered := now < p.wakeAt && p.wakeAt <= at
	if at == clock.Never || isCovered {
		return
	}
	p.wakeAt = at
	p.after(p.until(at), func() {
		if p.wakeAt != at {
			return
		}
		p.wakeAt = 0
		if p.wantedAt > at {
			p.wakeBy(p.wantedAt, p.mono())
		} else {
			p.wake()
		}
	})
}

func (p *process) send(request election.Request, heard func(lease.Now, lease.Record, error)) {
	p.checkRequest(request)
	p.addToDigest(request)
	answered := false
	answer := func(record lease.Record, err error) {
		if !answered {
			answered = true
			p.deliver(func(now lease.Now) { heard(now, record, err) })
		}
	}
	if request.Op == election.Watch || request.Op == election.Unwatch {
		p.watch(request, answer)
		return
	}
	if p.session != nil {
		p.session.request(request, answer)
		return
	}
	call := func() {
		p.call(request.Op, func() (lease.Record, error) { return p.serve(request) }, answer)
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
		p.wrote[request.Index] = true
		return p.write(request.Record)
	}
	if p.refusesLate {
		_, _ = p.write(request.Record)
	}
	if p.wrote[request.Index] {
		return lease.Record{}, lease.Refused(lease.ErrDenied)
	}
	return lease.Record{}, lease.IncurableError{Err: lease.Refused(lease.ErrDenied)}
}

func (p *process) watch(request election.Request, end func(lease.Record, error)) {
	if old := p.watches[request.Index]; old != nil {
		old.closed = true
	}
	if request.Op == election.Unwatch {
		return
	}
	if p.polling {
		p.after(time.Millisecond+p.roundTrip, func() { end(lease.Record{}, lease.IncurableError{Err: lease.ErrDenied}) })
		return
	}
	if p.away() && p.outage != readOnly {
		p.after(time.Millisecond, func() { end(lease.Record{}, errServer) })
		return
	}
	w := &watch{machine: p.machine, name: request.Record.Name, busyTo: p.now + p.roundTrip, report: func(record lease.Record) {
		if p.dead || p.now < p.pausedUntil {
			p.deliver(func(now lease.Now) { p.election.Report(now, request, record) })
		} else if p.election.Report(p.clocks(), request, record) {
			p.wake()
		}
	}, end: func() { end(lease.Record{}, errServer) }}
	p.watches[request.Index], p.server.watches = w, append(p.server.watches, w)
	if p.session != nil {
		p.session.subscribe(w, request)
	} else if record := p.get(w.name); record.Exists() {
		w.send(record)
	}
	if p.stormy() && p.chance(0.3) {
		p.after(p.upTo(3*p.timing.Lease), func() { w.closed = true; w.end() })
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

func (p *process) stall(d time.Duration) {
	p.stalledUntil, p.frozenFor = max(p.stalledUntil, p.now+d), p.frozenFor+d
	p.after(d, p.wake)
}

var errCrashed = errors.New("crashed")

// crash is SIGKILL if the guard survives, and else the loss of the machine.
func (p *process) crash(guardSurvives bool) {
	if p.dead {
		return
	}
	p.die()
	if p.term != nil {
		p.term.guard.orphan(guardSurvives)
	}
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
