package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"leaderexec/lock/lease"
)

// maxTries bounds how often one request is sent, when the layout changes or a connection turns out to be dead.
const maxTries = 3

// A group is the requests that share one statement.
type group []*request

// serve answers each request, or puts it back in the queue.
func (s *session) serve(batch []*request) {
	ctx, _, end := s.begin()
	defer end()
	c := s.connection
	batch = slices.DeleteFunc(batch, func(r *request) bool { return r.ctx.Err() != nil })
	err := s.findTable(ctx, batch)
	if err == nil {
		err = s.runGroups(ctx, s.arrange(batch))
	} else {
		s.failOrRetry(ctx, batch, err)
	}
	// The first address may be a former primary, and a name may lead to the new one by now.
	unusable := isReadOnly(err) || errors.Is(err, errUnacknowledged) || c.isBlocked(s.roundTrip) || ctx.Err() != nil
	if unusable {
		s.dialer.suspects[c.address] = true
	}
	if unusable || c.IsClosed() {
		s.disconnect()
	}
}

var errTwoTables = errors.New("both " + publicSchema.table() + " and " + ownSchema.table() + " exist, and candidates that use different ones would not exclude each other")

// findTable brings the layout up to date, and creates the table on first use.
func (s *session) findTable(ctx context.Context, batch []*request) error {
	c := s.connection
	if !c.inspected {
		if err := c.inspect(ctx); err != nil {
			return err
		}
	}
	s.alarms.noteLayout(c.layout)
	inserts := slices.ContainsFunc(batch, func(r *request) bool { return r.operation == inserting })
	updates := slices.ContainsFunc(batch, func(r *request) bool { return r.operation == updating })
	lacksTable := c.layout.schema == "" && !c.layout.twoTables
	lacksSequence := c.layout.schema != "" && !c.layout.hasSequence
	if inserts && lacksTable || (inserts || updates) && lacksSequence {
		// Anywhere but in its last place, a table would be a second one to release 0.3.0, or to whoever restores it.
		if err := c.createTable(ctx, cmp.Or(s.alarms.lastSchema, ownSchema)); err != nil {
			return err
		}
		if err := c.inspect(ctx); err != nil {
			return err
		}
		s.alarms.noteLayout(c.layout)
	}
	c.inspected = c.layout.schema != "" && c.layout.hasSequence // Another process may create or drop a table at any time.
	if c.layout.twoTables {
		return errTwoTables
	}
	return nil
}

// arrange answers the requests that need no statement, and groups the rest.
func (s *session) arrange(batch []*request) (groups []group) {
	c := s.connection
	slices.SortStableFunc(batch, func(a, b *request) int { return cmp.Compare(a.operation, b.operation) })
	written := map[key]bool{}
	for _, r := range batch {
		switch last := len(groups) - 1; {
		case r.operation == listening && c.layout.pooled:
			r.reply <- reply{err: errPooled}
		case r.operation == listening && c.listening:
			s.subscribe(r)
		case r.operation != listening && c.layout.schema == "":
			s.answerWithoutTable(r)
		case r.writesLease() && written[r.key()]:
			s.enqueue(r) // One statement cannot write a row twice.
		case last >= 0 && r.joins(groups[last][0]):
			groups[last] = append(groups[last], r)
		default:
			groups = append(groups, group{r})
		}
		written[r.key()] = written[r.key()] || r.writesLease()
	}
	return groups
}

func (r *request) joins(first *request) bool {
	return r.operation == first.operation && r.operation != listing && r.operation != stamping && !r.alone && !first.alone
}

func (s *session) answerWithoutTable(r *request) {
	s.known.learn(s.connection.layout.epoch, stamp{})
	if r.writesLease() {
		r.reply <- reply{err: lease.ErrConflict}
	} else {
		r.reply <- reply{}
	}
}

// runGroups returns the errors of all.
func (s *session) runGroups(ctx context.Context, groups []group) (failures error) {
	if len(groups) == 0 {
		return nil
	}
	statements := make([]statement, len(groups))
	for i, g := range groups {
		statements[i] = g.statement(s.connection.layout)
	}
	began := time.Now()
	outcomes := s.connection.run(ctx, statements)
	if !s.connection.IsClosed() {
		s.mu.Lock()
		s.roundTrip = time.Since(began)
		s.mu.Unlock()
	}
	for i, g := range groups {
		if err := s.conclude(g, outcomes[i]); err != nil {
			s.failOrRetry(ctx, g, err)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (g group) statement(l layout) statement {
	o := g[0].operation
	if o == listening {
		return statement{sql: listen}
	}
	changes := make([]change, len(g))
	for i, r := range g {
		changes[i] = r.change
	}
	return statement{sql: l.statementFor(o), parameters: [][]byte{lease.Encode(changes)}, reused: o == updating || o == getting}
}

// conclude answers a group's requests, unless it returns an error.
func (s *session) conclude(g group, o outcome) error {
	switch operation := g[0].operation; {
	case operation.writesLease():
		return s.concludeWrites(g, o)
	case o.err != nil:
		return o.err
	case operation == listening:
		s.connection.listening = true
		for _, r := range g {
			s.subscribe(r)
		}
		return nil
	case operation == stamping:
		g[0].reply <- reply{}
		return nil
	default:
		return s.concludeReads(g, o.rows)
	}
}

var (
	errUnacknowledged = errors.New("the server did not confirm the commit")
	errRowLocked      = errors.New("another database session has locked its row, or is stuck in a commit")
	errRowSecurity    = errors.New("row-level security applies to the table, and a hidden Lease would read as free")
)

// concludeWrites believes only a commit that the server has acknowledged without a warning. When the wait for a
// synchronous standby is cancelled, the server reports success with a warning, and shows rows that a failover would lose.
func (s *session) concludeWrites(g group, o outcome) error {
	if o.err == nil && o.warning != "" {
		o.err = fmt.Errorf("%w, but warned: %s", errUnacknowledged, o.warning)
	}
	if o.err != nil {
		for _, r := range g {
			if !r.Confirms {
				s.unacknowledged[r.key()] = r.Base
			}
		}
		return o.err
	}
	versions := map[key]uint64{}
	for _, values := range o.rows {
		at := key{string(values[0]), string(values[1])}
		versions[at] = max(versions[at], uint64(number(values[2])))
	}
	for _, r := range g {
		switch version, found := versions[r.key()]; {
		case !found:
			s.connection.noteProgress()
			r.reply <- reply{err: lease.ErrConflict}
		case version == 0:
			s.connection.noteLock()
			r.reply <- reply{err: errRowLocked}
		default:
			s.connection.noteProgress()
			s.compareAt = time.Now().Add(compareEvery)
			// This commit covers all earlier ones. A write against an older version can no longer land.
			if s.unacknowledged[r.key()] != version {
				delete(s.unacknowledged, r.key())
			}
			s.alarms.noteVersion(r.key(), version, r.Epoch)
			r.reply <- reply{version: version}
			s.announce(r.key(), r.result(version))
		}
	}
	return nil
}

// result is the row after a successful write, or nil after a deletion.
func (r *request) result(version uint64) *lease.Record {
	if r.operation == deleting {
		return nil
	}
	written := r.record
	written.Namespace, written.Version = r.Namespace, version
	return &written
}

func (s *session) concludeReads(g group, rows []row) error {
	state := decodeTableState(rows[0])
	switch {
	case state.epoch == 0:
		return errStandby
	case state.tables > 1:
		s.connection.inspected = false
		s.alarms.noteLayout(layout{twoTables: true})
		return errTwoTables
	case state.rowSecurity:
		return errRowSecurity
	}
	s.known.learn(state.epoch, state.stamp)
	s.alarms.noteTable(state.id)
	var all []lease.Record
	found := map[key][]lease.Record{}
	for _, values := range rows {
		if values = values[tableStateColumns:]; values[0] != nil {
			all = append(all, decodeLease(values))
			found[key{string(values[0]), string(values[1])}] = all[len(all)-1:]
		}
	}
	if g[0].operation == listing {
		g[0].reply <- reply{records: all}
		return nil
	}
	for _, r := range g {
		answer := reply{records: found[r.key()]}
		if answer.records != nil {
			version := answer.records[0].Version
			base, inDoubt := s.unacknowledged[r.key()]
			answer.unconfirmed = inDoubt && version != base
			s.alarms.noteVersion(r.key(), version, state.epoch)
		}
		r.reply <- answer
	}
	return nil
}

// failOrRetry puts requests back in the queue where the error says that another try may work.
func (s *session) failOrRetry(ctx context.Context, requests []*request, err error) {
	layoutChanged := hasCode(err, undefinedTable, noSchema, noRight, notInThisState, notSupported, undefinedFunction)
	if layoutChanged {
		s.connection.inspected = false
	}
	wasDead := s.connection.IsClosed() && ctx.Err() == nil
	for _, r := range requests {
		switch {
		case hasCode(err, serializationFailure): // A database with a stricter isolation level may refuse any statement. Nothing was written then.
			s.enqueue(r)
		case hasClass(err, dataException) && len(requests) > 1:
			r.alone = true
			s.enqueue(r)
		case hasCode(err, lockNotAvailable):
			s.connection.noteLock()
			r.reply <- reply{err: errRowLocked}
		case r.tries+1 < maxTries && (layoutChanged || wasDead && !r.writesLease()):
			r.tries++
			s.enqueue(r)
		default:
			r.reply <- reply{err: err}
		}
	}
}
