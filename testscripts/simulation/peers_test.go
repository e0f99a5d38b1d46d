package simulation

import (
	"slices"
	"strconv"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// The network between candidates. Signatures are left out: whoever answers can only repeat a question that the peer has signed.

// listen has the process take the questions for its machine's address.
func (p *process) listen() {
	if standby := p.features.Standby; standby != nil && !p.deaf {
		p.listener = p
		standby.Contact = func() (address, key string) { return strconv.Itoa(slices.Index(p.machines, p.machine)), "key" }
	}
}

// sever loses all messages in one direction.
func (m *machine) sever(to *machine, until time.Duration) {
	m.severed[[2]*machine{m, to}] = until
}

// isolate cuts a machine from the server and from all others.
func (m *machine) isolate(until time.Duration) {
	m.cutUntil, m.repliesOnly = until, false
	for _, other := range m.machines {
		m.sever(other, until)
		other.sever(m, until)
	}
}

// isolateAroundNow loses the request that is being sent, or only its answer.
func (m *machine) isolateAroundNow(until time.Duration) {
	if m.chance(0.5) {
		m.isolate(until)
	} else {
		m.after(0, func() { m.isolate(until) })
	}
}

// carry may lose, delay or double a message.
func (m *machine) carry(to *machine, arrive func()) {
	if m.now < m.severed[[2]*machine{m, to}] {
		return
	}
	delay := time.Millisecond + m.upTo(4*time.Millisecond) + m.lag
	if m.stormy() && m.chance(m.loss) {
		if delay += m.upTo(2 * m.timing.Lease); m.chance(0.5) {
			return
		}
	}
	if m.after(delay, arrive); m.stormy() && m.chance(m.loss) {
		m.after(delay+m.upTo(m.timing.Lease), arrive)
	}
}

func (p *process) ask(request election.Request) {
	answered := false
	answer := func(q election.Question, err error) {
		if !answered {
			answered = true
			p.deliver(func(now lease.Now) { p.election.Promised(now, request, q, err) })
		}
	}
	p.after(p.until(p.mono().Add(request.Timeout)), func() { answer(election.Question{}, errTimeout) })
	if old, ok := p.overheard[request.Question.Peer]; ok && p.now < p.replaysUntil {
		p.after(time.Millisecond, func() { answer(old, nil) })
		return
	}
	index, _ := strconv.Atoi(request.Peer.Address)
	to := p.machines[index]
	if to.usurper != nil {
		to = to.usurper
	}
	p.carry(to, func() {
		peer := to.listener
		if peer == nil || peer.dead {
			to.carry(p.machine, func() { answer(election.Question{}, errServer) })
			return
		}
		peer.deliver(func(now lease.Now) {
			err := peer.election.Promise(now, request.Question)
			if err == nil {
				p.overheard[request.Question.Peer] = request.Question
				peer.checkPromise(request.Question)
			}
			to.carry(p.machine, func() { answer(request.Question, err) })
		})
	})
}

// peers returns those that the stored Lease lists.
func (w *world) peers(name string) []string {
	return lease.PeersAnnotation.Read(w.get(name).Annotations).Admitted
}

// springTrap runs the machine's trap as it sends a write that admits or drops a peer.
func (p *process) springTrap(request election.Request) {
	if trap := p.trap; trap != nil && request.Op == election.Write && p.leading() &&
		!slices.Equal(lease.PeersAnnotation.Read(request.Record.Annotations).Admitted, p.peers(request.Record.Name)) {
		p.trap = nil
		trap()
	}
}

// An outage is a way for the server to be away from everyone.
type outage uint8

const (
	refusing outage = iota
	silent
	// frozen serves its requests when it is back, however late that is.
	frozen
	readOnly
	outageKinds
)

func (w *world) takeServerAway(length time.Duration) {
	w.outage, w.awayUntil = outage(w.random.IntN(int(outageKinds))), w.now+length
	w.log("the server is away in manner %d for %v", w.outage, length)
	if w.outage == refusing {
		for _, watch := range w.watches {
			if !watch.closed {
				watch.closed = true
				w.after(0, watch.end)
			}
		}
	}
}

func (w *world) away() bool { return w.now < w.awayUntil }
