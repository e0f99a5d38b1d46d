package simulation

import (
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor/feature/scheduler"
)

// Now implements scheduler.Idler.
func (g *program) Now() lease.Now { return g.clocks() }

// Idle implements scheduler.Idler.
func (g *program) Idle(wait func(scheduler.Sleeper) error) error {
	if g.isOver {
		return errOver
	}
	step := g.newProcess(g.identity, g.features.Requirement.Names())
	g.begin(step, func(error) {})
	defer step.die()
	return wait(&idler{process: step, program: g})
}

// An idler is the scheduler's Sleeper, for one call of Idle.
type idler struct {
	*process
	program *program
	// waits counts the waits, so that the timer of an earlier one does nothing.
	waits      int
	isWatching bool
	// changes has the reports that NextChange has yet to return.
	changes     []lease.Record
	wantsChange bool
}

func (i *idler) Sleep(d time.Duration) error {
	wait := i.waits
	i.after(i.until(i.mono().Add(d)), func() {
		i.deliver(func(lease.Now) {
			if i.waits == wait {
				i.program.resume()
			}
		})
	})
	isAlive := i.program.pause()
	i.waits++
	if !isAlive {
		return errOver
	}
	return nil
}

func (i *idler) NextChange(timeout time.Duration) (record lease.Record, changed bool, err error) {
	if !i.isWatching {
		i.isWatching = true
		i.follow()
	}
	if len(i.changes) == 0 {
		i.wantsChange = true
		err = i.Sleep(timeout)
		i.wantsChange = false
	}
	if err != nil || len(i.changes) == 0 {
		return lease.Record{}, false, err
	}
	record = i.changes[0]
	i.changes = i.changes[1:]
	return record, true, nil
}

// follow watches the Lease. Where that fails, it reads the Lease, and tries again within a lease duration.
func (i *idler) follow() {
	if i.dead {
		return
	}
	name := i.names[0]
	again := func() { i.after(i.timing.Lease/2+i.upTo(i.timing.Lease/2), i.follow) }
	if i.polling || i.away() {
		read := election.Request{Op: election.Read, Record: lease.Record{Name: name}, Timeout: i.timing.Renew}
		i.send(read, func(_ lease.Now, record lease.Record, err error) {
			again()
			if err == nil {
				i.saw(record)
			}
		})
		return
	}
	w := &watch{machine: i.machine, name: name, busyTo: i.now + i.roundTrip, end: again}
	w.report = func(record lease.Record) { i.deliver(func(lease.Now) { i.saw(record) }) }
	i.watches[0] = w
	i.server.watches = append(i.server.watches, w)
	if record := i.get(name); record.Exists() {
		w.send(record)
	}
}

func (i *idler) saw(record lease.Record) {
	i.changes = append(i.changes, record)
	if i.wantsChange {
		i.program.resume()
	}
}

// AwaitPermit never waits, because a simulated process has only one job.
func (*idler) AwaitPermit() (scheduler.Permit, error) { return permit{}, nil }

type permit struct{ election.Base }

func (permit) Release() {}
