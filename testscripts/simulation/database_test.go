package simulation

import (
	"maps"
	"slices"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A database makes the world's server a PostgreSQL primary with one standby. Processes reach it
// through a session.
type database struct {
	*world
	replication replication
	epoch       trust.Epoch
	stamp       trust.Stamp
	// Until standbyCutUntil, the standby receives nothing. unreplicated has the changes that it lacks.
	standbyCutUntil time.Duration
	unreplicated    []change
	former          formerPrimary
	// stormsFailOver adds failovers to the storms, in place of changes by hand.
	stormsFailOver bool
	failovers      int
	idleCoroutines []*coroutine
	losses
}

type replication uint8

const (
	// synchronous acknowledges a commit only once the standby has it. The primary shows it regardless.
	synchronous replication = iota
	// asynchronous acknowledges every commit, so a failover can lose acknowledged ones.
	asynchronous
)

// A change is one committed write.
type change struct{ before, after lease.Record }

// A formerPrimary still answers after a failover. It shows its own writes, but acknowledges none.
type formerPrimary struct {
	leases map[string]lease.Record
	epoch  trust.Epoch
	stamp  trust.Stamp
	until  time.Duration
}

// useDatabase must be called before any process starts. Half of the databases were promoted long ago.
func (w *world) useDatabase(r replication) *database {
	d := &database{world: w, replication: r, epoch: 1, stormsFailOver: true}
	if w.chance(0.5) {
		d.epoch = 2
		d.stamp = trust.Stamp{Epoch: 2, Age: time.Hour}
	}
	d.lostKeys = map[string]int{}
	d.lostSuccesses = map[string]bool{}
	d.firstVersions = map[string]uint64{}
	w.database = d
	return d
}

func (d *database) standbyIsCut() bool { return d.now < d.standbyCutUntil }

func (d *database) acknowledges() bool { return d.replication == asynchronous || !d.standbyIsCut() }

func (d *database) cutStandby(until time.Duration) {
	d.log("the standby is cut off until %v", until)
	d.catchUp()
	d.standbyCutUntil = max(d.standbyCutUntil, until)
}

// catchUp gives the standby every change, unless it is cut off.
func (d *database) catchUp() {
	if !d.standbyIsCut() {
		d.unreplicated = nil
	}
}

func (d *database) replicate(c change) {
	if d.standbyIsCut() {
		d.unreplicated = append(d.unreplicated, c)
	}
}

// storeStamp follows the real statement.
func (d *database) storeStamp(next trust.Stamp) {
	isNews := d.stamp.Epoch != next.Epoch || d.stamp.Age < next.Age
	if next.Epoch == d.epoch && isNews {
		d.stamp = next
	}
}

// failOver promotes the standby. Versions continue to grow, as they do with the server's clock.
func (d *database) failOver() {
	d.catchUp()
	d.log("the database fails over, and loses %d writes", len(d.unreplicated))
	d.former = formerPrimary{leases: maps.Clone(d.leases), epoch: d.epoch, stamp: d.stamp}
	for _, lost := range slices.Backward(d.unreplicated) {
		d.leases[lost.after.Name] = lost.before
		d.recordLostSuccesses(lost)
	}
	if d.replication == asynchronous {
		d.recordLosses(d.unreplicated)
	}
	d.unreplicated = nil
	d.standbyCutUntil = 0
	for _, p := range d.processes {
		clear(p.bids) // They state the old epoch, so they can no longer land.
	}
	d.epoch++
	d.failovers++
}

// resetConnections tells most processes that their server is gone. The rest find out by themselves.
func (d *database) resetConnections() {
	for _, p := range d.processes {
		if !p.dead && d.now >= p.cutUntil && d.chance(0.7) {
			d.after(d.upTo(10*time.Millisecond), func() { p.session.whenAwake(p.session.disconnect) })
		}
	}
}

// restore takes rows back with their old versions. There is no promotion, and no notification.
func (d *database) restore(dump map[string]lease.Record) {
	d.log("the database is restored")
	d.leases = maps.Clone(dump)
}

// A connection leads to the server that was in the given epoch when the connection was made.
type connection struct {
	epoch trust.Epoch
	// written has the last version that it wrote of each Lease, since it ignores its own notifications.
	written map[string]uint64
}

// connect may reach a former primary, as the real dialer does when the new one does not answer it.
func (d *database) connect() *connection {
	c := &connection{epoch: d.epoch, written: map[string]uint64{}}
	if d.now < d.former.until && d.chance(0.5) {
		c.epoch = d.former.epoch
	}
	return c
}

// execute runs a statement at the server, and fills in its result.
func (d *database) execute(p *process, c *connection, s *statement) {
	refuses := d.outage == refusing || d.outage == readOnly && s.kind != reading
	switch {
	case d.away() && refuses:
		s.result.err = errServer
	case c.epoch == d.epoch:
		s.result = d.executeOnPrimary(p, c, s)
	case c.epoch == d.former.epoch && d.now < d.former.until:
		s.result = d.executeOnFormer(s)
	default:
		s.result.err = errServer
	}
}

func (d *database) executeOnPrimary(p *process, c *connection, s *statement) result {
	name := s.write.Key.Name
	switch s.kind {
	case reading:
		state := trust.ServerState{Epoch: d.epoch, Stamp: d.stamp, RowSecurity: p.hiddenRow != ""}
		if name == p.hiddenRow {
			return result{record: lease.Record{Name: name}, state: state}
		}
		return result{record: d.get(name), state: state}
	case stamping:
		d.storeStamp(s.stamp)
		return result{}
	default:
		return d.executeWrite(p, c, s)
	}
}

func (d *database) executeWrite(p *process, c *connection, s *statement) result {
	name := s.write.Key.Name
	stored := d.get(name)
	if s.write.Epoch != d.epoch || s.write.Record.Version != stored.Version {
		return result{err: lease.ErrConflict}
	}
	if s.write.Kind != trust.Confirm {
		var err error
		stored, err = p.serve(s.call.request)
		if err != nil {
			return result{err: err}
		}
		c.written[name] = stored.Version
	}
	if !d.acknowledges() {
		return result{err: errUnacknowledged}
	}
	return result{record: stored}
}

func (d *database) executeOnFormer(s *statement) result {
	name := s.write.Key.Name
	stored := d.former.leases[name]
	stored.Name = name
	switch {
	case s.kind == reading:
		return result{record: stored, state: trust.ServerState{Epoch: d.former.epoch, Stamp: d.former.stamp}}
	case s.kind == stamping:
		return result{}
	case s.write.Epoch != d.former.epoch || s.write.Record.Version != stored.Version:
		return result{err: lease.ErrConflict}
	case s.write.Kind != trust.Confirm:
		d.version++
		stored = s.write.Record
		stored.Version = d.version
		d.former.leases[name] = stored
	}
	return result{err: errUnacknowledged}
}
