package simulation

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// What must hold in every schedule.

// jobs checks that there are never two, and that tokens grow.
type jobs struct {
	running map[string]string // By Lease, whose job.
	tokens  map[string]uint64
	lastOn  map[string]string
	// exposed holds the jobs whose Lease was deleted and then made anew by one who had
	// never seen it. Nothing can protect those, as the manual says.
	exposed map[string]bool
	// unrelated holds the plain runs on a name that became a slot of "s" only after they had checked it.
	unrelated map[string]bool
	terms     int
}

func (w *world) treeStarted(p *process, held election.Holding) {
	p.idleSince = never
	p.workingSince = cmp.Or(p.workingSince, w.now)
	for _, lease := range held.Leases {
		w.jobStarted(p.id, lease.Name, held.Token)
	}
}

func (w *world) jobStarted(who, lease string, token uint64) {
	w.log("%s starts on %s, token %d", who, lease, token)
	if other := w.running[lease]; other != "" && !w.exposed[other] && !w.exposed[who] {
		w.fail("overlap on %s: %s started while %s was running", lease, who, other)
	}
	w.checkSharing(who, lease, token)
	if w.running[lease] == "" || !w.exposed[who] { // An exposed one must not hide the job that replaced it.
		w.running[lease] = who
	}
	if w.lastOn[lease] == who && w.tokens[lease] == token || w.exposed[who] {
		return // The job after its hook.
	}
	if w.terms++; token <= w.tokens[lease] {
		w.fail("token %d of %s on %s does not exceed %d", token, who, lease, w.tokens[lease])
	}
	w.tokens[lease], w.lastOn[lease] = token, who
}

func (w *world) treeEnded(p *process) {
	p.idleSince = w.now
	for _, lease := range p.names {
		w.jobEnded(p.id, lease)
	}
}

func (w *world) jobEnded(who, lease string) {
	if w.running[lease] == who {
		w.log("%s is gone from %s", who, lease)
		delete(w.running, lease)
	}
}

const never = time.Duration(1 << 62)

// An account is what the checks know of one process.
type account struct {
	began, frozenFor time.Duration
	// limit is set if it waits for a limited time.
	limit time.Duration
	// actsFor is the candidate that a releaser stands in for.
	actsFor string
	// idleSince is when it last acquired a Lease, or its tree was last seen to end.
	idleSince time.Duration
	// workingSince is when its job, or the hook before that, began.
	workingSince time.Duration
	// recent holds, by Lease, when its last requests were made.
	recent [][]time.Duration
	writes int
	// bids holds, by Lease, the version against which it last sent an acquisition.
	bids map[string]uint64
	// missedRestore is the holder whose Lease was restored to a moment after which this process had seen no renewal.
	missedRestore string
	// stated holds, by nonce, the duration that its last write stated.
	stated map[string]int32
}

func (w *world) newAccount(leases int) account {
	return account{began: w.now, recent: make([][]time.Duration, leases), bids: map[string]uint64{}, stated: map[string]int32{}}
}

// write is a process's compare-and-swap at the server.
func (p *process) write(next lease.Record) (lease.Record, error) {
	before := p.get(next.Name)
	stored, err := p.swap(next)
	if err != nil {
		return stored, err
	}
	p.checkPause(before, stored)
	if p.database != nil {
		p.database.checkOrderOfTerms(p, before, stored)
	}
	if term, current := next.Term(); p.missedRestore != "" && current && term.BelongsTo(p.id) {
		p.exposed[p.missedRestore] = true
	}
	// Where durations differ, one that has only missed the last term is no better off than a newcomer.
	newcomer := next.Spec.Transitions == 0 || p.riding && next.Spec.Transitions <= p.victim.Spec.Transitions
	if p.writes++; next.Version == 0 && p.victim.Name == next.Name && newcomer {
		term, _ := p.victim.Term()
		if owner, _, _ := strings.Cut(term.Nonce, "."); owner != p.id {
			p.exposed[owner] = true
		}
	}
	return stored, nil
}

// noteRestore finds those who cannot tell it from a renewal. Nothing can protect the job from them, as the manual says.
func (w *world) noteRestore(old lease.Record) {
	term, _ := old.Term()
	owner, _, _ := strings.Cut(term.Nonce, ".")
	for _, p := range w.processes {
		if i := slices.Index(p.names, old.Name); i >= 0 && !p.dead && p.id != owner && p.election.View(i).Record.Spec.Renewed <= old.Spec.Renewed {
			p.missedRestore = owner
		}
	}
}

func (p *process) checkPromise(q election.Question) {
	if version := p.get(q.Lease).Version; version != 0 && p.bids[q.Lease] == version {
		p.fail("%s promised while its acquisition could still land", p.id)
	}
}

// maxRequests is the most that anyone may make for one Lease in one retry period, or in a second if that is shorter.
const maxRequests = 24

func (p *process) checkRequest(request election.Request) {
	if request.Op == election.Unwatch {
		return
	}
	if p.trace != nil {
		p.log("%s sends %d for %s, version %d, within %v", p.id, request.Op, request.Record.Name, request.Record.Version, request.Timeout)
	}
	recent, window := p.recent[request.Index], min(p.timing.Retry, time.Second)
	if recent = append(recent, p.now); len(recent) > maxRequests {
		if p.now-recent[0] < window {
			p.fail("too many requests: %s made %d within %v", p.id, len(recent), p.now-recent[0])
		}
		recent = recent[:copy(recent, recent[1:])]
	}
	p.recent[request.Index] = recent

	if p.term != nil && request.Op == election.Write && request.Record.Spec.Holder != "" {
		if p.timing.Grows {
			p.checkStatedDuration(request.Record)
		}
		if p.checkRenewal(request.Record); request.Record.Spec.Acquired != p.get(request.Record.Name).Spec.Acquired {
			p.bids[request.Record.Name] = request.Record.Version
		}
	}
}

func (p *process) checkRenewal(next lease.Record) {
	stored := p.get(next.Name)
	switch idle := p.now - p.idleSince - p.frozenFor; {
	case next.Version != stored.Version || next.Spec == stored.Spec: // It will fail, or is only notes.
	case next.Spec.Acquired != stored.Spec.Acquired:
		p.idleSince = max(p.idleSince, p.now)
	case idle > 2*p.world.timing.Lease:
		p.fail("held with no job: %s still renews %s after %v", p.id, next.Name, idle)
	}
}

func (p *process) checkExit(why error) {
	if _, incurable := errors.AsType[lease.IncurableError](why); incurable && p.term != nil && !errors.Is(why, election.ErrUnreleased) &&
		p.limit == 0 && p.now-p.began > 2*p.timing.Lease*16/15+p.frozenFor { // Its clock may be slow.
		p.fail("%s gave up on a passing refusal after waiting for %v", p.id, p.now-p.began)
	}
	if p.calmAt > p.began || p.awayUntil > p.began || p.cutUntil > p.began || p.refusedUntil > p.began && !p.refusesLate || p.roundTrip > p.timing.Renew/2 {
		return // It may have been unable to release.
	}
	for _, name := range p.names {
		if term, current := p.get(name).Term(); current && (term.BelongsTo(p.id) || term.BelongsTo(p.actsFor)) {
			p.fail("held with no job: %s has exited without releasing %s", p.id, name)
		}
	}
}

// limitedTo checks that a process has stopped waiting some time after its limit.
// That allows for watching a dead holder, for a failing server, and for an acquisition that is given up.
func (p *process) limitedTo(limit time.Duration) *process {
	p.limit = limit + 1
	var check func()
	check = func() {
		switch left := p.began + limit + 5*p.world.timing.Lease + 2*p.longest + 10*time.Second + p.frozenFor - p.now; {
		case p.dead || p.term != nil && p.election.Status().Held.Token != 0:
		case left > 0:
			p.after(left, check)
		default:
			p.fail("no end to the wait: %s is still there %v after its limit", p.id, p.now-p.began-limit)
		}
	}
	check()
	return p
}
