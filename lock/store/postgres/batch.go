package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A group is the requests of a batch that share one statement. They have the same operation.
type group []*request

// serve answers each request of a batch, or puts it back in the queue. Afterwards it drops the
// connection if that is broken or may lead to a former primary.
func (s *session) serve(batch []*request) {
	ctx, serving := s.beginExchange()
	defer s.endExchange(serving)
	batch = slices.DeleteFunc(batch, func(r *request) bool { return r.ctx.Err() != nil })
	err := s.runBatch(ctx, batch)

	suspect := s.looksLikeFormerPrimary(ctx, err)
	if suspect {
		s.dialer.suspects[s.connection.address] = true
	}
	// Reconnecting helps even with one host name, which may resolve to the new primary by now.
	if suspect || s.connection.IsClosed() {
		s.disconnect()
	}
}

// runBatch returns the errors of all the statements that failed.
func (s *session) runBatch(ctx context.Context, batch []*request) error {
	if err := s.refreshLayout(ctx); err != nil {
		s.failOrRetry(ctx, batch, err)
		return err
	}
	batch = s.leaveToRestore(batch)
	if err := s.prepareTable(ctx, batch); err != nil {
		s.failOrRetry(ctx, batch, err)
		return err
	}
	groups, postponed := groupRequests(s.answerLocally(batch))
	for _, r := range postponed {
		s.enqueue(r)
	}
	return s.runGroups(ctx, groups)
}

// refreshLayout brings the connection's layout up to date.
func (s *session) refreshLayout(ctx context.Context) error {
	c := s.connection
	if !c.layoutIsCurrent {
		if err := c.inspect(ctx); err != nil {
			return err
		}
	}
	s.alarms.observeLayout(c.layout)
	s.restore.observeLayout(clock.Now(), c.layout)
	return nil
}

// prepareTable creates the table or its sequence if the batch needs them.
func (s *session) prepareTable(ctx context.Context, batch []*request) error {
	c := s.connection
	if needsCreation(c.layout, batch) {
		// A table that has disappeared is recreated in the same schema. Anywhere else, it would
		// become a second table once release 0.3.0 or a restore brings back the first.
		if err := c.createTable(ctx, cmp.Or(s.alarms.lastSchema, ownSchema)); err != nil {
			return err
		}
		if err := s.refreshLayout(ctx); err != nil {
			return err
		}
	}
	// Another process may create or drop a table at any time, so an incomplete layout is inspected
	// again before every batch.
	c.layoutIsCurrent = c.layout.hasTable() && c.layout.hasSequence
	if c.layout.twoTables {
		return errTwoTables
	}
	return nil
}

// needsCreation reports whether a batch needs a table or a sequence that does not exist.
func needsCreation(l layout, batch []*request) bool {
	includes := func(op operation) bool {
		return slices.ContainsFunc(batch, func(r *request) bool { return r.operation == op })
	}
	switch {
	case l.twoTables:
		return false
	case !l.hasTable():
		return includes(inserting)
	case !l.hasSequence:
		return includes(inserting) || includes(updating)
	default:
		return false
	}
}

// answerLocally answers the requests that need no statement, and returns the others.
func (s *session) answerLocally(batch []*request) (remaining []*request) {
	c := s.connection
	for _, r := range batch {
		listens := r.operation == listening
		switch {
		case listens && c.layout.pooled:
			r.reply <- reply{err: errPooled}
		case listens && c.listening:
			s.subscribe(r)
		case !listens && !c.layout.hasTable():
			s.answerWithoutTable(r)
		default:
			remaining = append(remaining, r)
		}
	}
	return remaining
}

// answerWithoutTable treats a missing table as an empty one.
func (s *session) answerWithoutTable(r *request) {
	if err := s.memory.ObserveRead(clock.Now(), trust.ServerState{Epoch: s.connection.layout.epoch}); err != nil {
		r.reply <- reply{err: err}
		return
	}
	if r.operation.writesLease() {
		r.reply <- reply{err: lease.ErrConflict}
		return
	}
	r.reply <- reply{epoch: s.connection.layout.epoch}
}

// groupRequests sorts requests by operation and divides them into statements. One statement cannot
// write a row twice, so any further writes to a row are postponed to the next batch.
func groupRequests(requests []*request) (groups []group, postponed []*request) {
	slices.SortStableFunc(requests, func(a, b *request) int { return cmp.Compare(a.operation, b.operation) })
	written := map[key]bool{}
	for _, r := range requests {
		if r.operation.writesLease() {
			if written[r.key()] {
				postponed = append(postponed, r)
				continue
			}
			written[r.key()] = true
		}
		last := len(groups) - 1
		if last >= 0 && groups[last].accepts(r) {
			groups[last] = append(groups[last], r)
		} else {
			groups = append(groups, group{r})
		}
	}
	return groups, postponed
}

func (g group) operation() operation { return g[0].operation }

// accepts reports whether r can share the group's statement.
func (g group) accepts(r *request) bool {
	if r.isolated || g[0].isolated {
		return false
	}
	if r.operation == listing || r.operation == stamping { // Their statements take a single change.
		return false
	}
	return r.operation == g.operation()
}

func (g group) statement(l layout) statement {
	op := g.operation()
	if op == listening || op == deduplicating { // Their statements take no changes.
		return statement{sql: l.sqlFor(op)}
	}
	changes := make([]change, len(g))
	for i, r := range g {
		changes[i] = r.change
	}
	return statement{
		sql:        l.sqlFor(op),
		parameters: [][]byte{lease.Encode(changes)},
		frequent:   op == updating || op == getting,
	}
}

// runGroups sends all groups in one round trip and answers their requests. It returns the errors of
// the groups that failed.
func (s *session) runGroups(ctx context.Context, groups []group) error {
	if len(groups) == 0 {
		return nil
	}
	statements := make([]statement, len(groups))
	for i, g := range groups {
		statements[i] = g.statement(s.connection.layout)
	}
	began := time.Now()
	results := s.connection.run(ctx, statements)
	if !s.connection.IsClosed() {
		s.setRoundTrip(time.Since(began))
	}
	var failures []error
	for i, g := range groups {
		if err := s.answerGroup(g, results[i]); err != nil {
			s.failOrRetry(ctx, g, err)
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
