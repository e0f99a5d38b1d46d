package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"leaderexec/internal/backend"
	"leaderexec/lock/lease"
)

// A scope is the set of Leases that status or prune looks at.
type scope struct {
	where backend.Backend
	// reader covers the backend's namespace, or all namespaces.
	reader backend.Reader
	// name limits the scope to one Lease and its slots. It is empty for all of the reader's Leases.
	name string
}

// read returns the Leases in the scope. A named Lease comes first, even if it does not exist.
// It may return some Leases along with an error.
func (s scope) read() ([]lease.Record, error) {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	var records []lease.Record
	var err error
	if s.name == "" {
		err = s.reader.List(ctx, func(r lease.Record) { records = append(records, r) })
	} else {
		records, err = s.readNamed(ctx)
	}
	for i := range records {
		records[i] = s.withNamespace(records[i])
	}
	if err != nil && s.mayBeNetworkError(err) {
		err = fmt.Errorf("%w; check the server and the network", err)
	}
	return records, err
}

func (s scope) readNamed(ctx context.Context) ([]lease.Record, error) {
	record, err := s.where.Store.Get(ctx, s.name)
	if err != nil {
		return nil, err
	}
	slots, err := s.where.ReadSlots(ctx, record)
	return append([]lease.Record{record}, slots...), err
}

func (s scope) mayBeNetworkError(err error) bool {
	return s.where.HasServer() && !lease.Incurable(err) && !errors.Is(err, lease.ErrRefused)
}

// withNamespace fills in the namespace, which a store sets only when it reads several.
func (s scope) withNamespace(r lease.Record) lease.Record {
	r.Namespace = cmp.Or(r.Namespace, s.where.Namespace)
	return r
}
