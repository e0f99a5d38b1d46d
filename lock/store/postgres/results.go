package postgres

import (
	"context"
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// maxRetries limits how often a request is sent again because the layout has changed or the
// connection turned out to be dead.
const maxRetries = 2

// answerGroup answers a group's requests from the result of its statement. If it returns an error,
// it has answered none of them.
func (s *session) answerGroup(g group, res result) error {
	if g.operation().writesLease() {
		return s.answerWrites(g, res)
	}
	if res.err != nil {
		return res.err
	}
	switch g.operation() {
	case listening:
		s.connection.listening = true
		for _, r := range g {
			s.subscribe(r)
		}
		return nil
	case stamping:
		g[0].reply <- reply{}
		return nil
	case deduplicating:
		s.answerDeduplication(g, res.rows)
		return nil
	default:
		return s.answerReads(g, res.rows)
	}
}

// answerWrites accepts only a commit that the server has acknowledged without a warning. When the
// wait for a synchronous standby is cancelled, the server reports success with a warning, and then
// shows rows that a failover would lose.
func (s *session) answerWrites(g group, res result) error {
	err := res.err
	if err == nil && res.warning != "" {
		err = fmt.Errorf("%w, but warned: %s", errUnacknowledged, res.warning)
	}
	if err != nil {
		for _, r := range g {
			s.memory.ObserveUnacknowledged(r.write)
		}
		return err
	}
	versions := decodeWrittenVersions(res.rows)
	for _, r := range g {
		version, matched := versions[r.key()]
		switch {
		case !matched:
			s.connection.lockTimer.stop()
			r.reply <- reply{err: lease.ErrConflict}
		case version == 0 && r.operation == inserting:
			r.reply <- reply{err: errRestoring}
		case version == 0:
			s.answerLocked(r)
		default:
			s.answerWritten(r, version)
		}
	}
	return nil
}

func (s *session) answerLocked(r *request) {
	s.connection.lockTimer.start(time.Now())
	r.reply <- reply{err: errRowLocked}
}

// answerWritten answers a write whose commit has been acknowledged.
func (s *session) answerWritten(r *request, version uint64) {
	at := r.key()
	s.connection.lockTimer.stop()
	s.postponeComparison()
	s.memory.ObserveAcknowledged(at, version)
	if r.operation == inserting && r.Urgent {
		s.restore.deduplicateAt = time.Now()
	}
	s.alarms.observeVersion(at, version, r.Epoch)
	r.reply <- reply{version: version}
	s.notifyWatchers(at, r.writtenRecord(version))
}

func (s *session) answerReads(g group, rows []row) error {
	state, records := decodeRead(rows)
	if err := s.acceptTableState(state); err != nil {
		return err
	}
	if g.operation() == listing {
		g[0].reply <- reply{records: records}
		return nil
	}
	byKey := map[key]lease.Record{}
	for _, record := range records {
		at := key{Namespace: record.Namespace, Name: record.Name}
		if record.Version > byKey[at].Version { // During a restore, an older row may have the same key.
			byKey[at] = record
		}
	}
	for _, r := range g {
		record, found := byKey[r.key()]
		if !found {
			r.reply <- reply{epoch: state.Epoch}
			continue
		}
		s.alarms.observeVersion(r.key(), record.Version, state.Epoch)
		inDoubt := s.memory.InDoubt(r.key(), record.Version)
		r.reply <- reply{records: []lease.Record{record}, inDoubt: inDoubt, epoch: state.Epoch}
	}
	return nil
}

// acceptTableState records the state that came with a read, or fails if the read cannot be trusted.
func (s *session) acceptTableState(state tableState) error {
	if state.tableCount > 1 {
		s.connection.layoutIsCurrent = false
		s.alarms.observeLayout(layout{twoTables: true})
		return errTwoTables
	}
	if err := s.memory.ObserveRead(clock.Now(), state.ServerState); err != nil {
		return err
	}
	wasReplaced := s.alarms.observeTable(state.tableOID)
	if wasReplaced || state.lacksKey {
		s.restore.notice(clock.Now())
	}
	if state.lacksKey {
		s.alarms.raise(alarmNoKey(s.connection.layout.schema))
	}
	return nil
}

// failOrRetry handles requests that have failed together. It queues those again for which a retry
// may work, and gives the others the error.
func (s *session) failOrRetry(ctx context.Context, requests []*request, err error) {
	layoutChanged := hasCode(err, layoutChangeCodes...)
	if layoutChanged {
		s.connection.layoutIsCurrent = false
	}
	connectionDied := s.connection.IsClosed() && ctx.Err() == nil
	for _, r := range requests {
		// A write on a connection that died may have been committed, so it is not repeated.
		retryMayWork := layoutChanged || (connectionDied && !r.operation.writesLease())
		switch {
		case hasCode(err, serializationFailure):
			// A stricter isolation level may refuse any statement. Nothing was written.
			s.enqueue(r)
		case hasClass(err, dataException) && len(requests) > 1:
			r.isolated = true
			s.enqueue(r)
		case hasCode(err, lockNotAvailable):
			s.answerLocked(r)
		case retryMayWork && r.retries < maxRetries:
			r.retries++
			s.enqueue(r)
		default:
			r.reply <- reply{err: err}
		}
	}
}
