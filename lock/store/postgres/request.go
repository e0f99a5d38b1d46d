package postgres

import (
	"context"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// An operation is a kind of request. A batch runs them in this order, so renewals go first.
type operation uint8

const (
	updating operation = iota
	inserting
	deleting
	stamping      // Stores the age of the epoch; see [trust.Stamp].
	deduplicating // Deletes restored rows that are in the table twice; see restore.go.
	listening
	getting
	listing
)

// writesLease reports whether the operation changes a Lease's row.
func (o operation) writesLease() bool {
	return o == updating || o == inserting || o == deleting
}

type key = trust.Key

// A change is a request's element in the JSON array that a statement takes as $1. A read sets only
// Namespace and Name.
type change struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Base is the version that the row must still have.
	Base uint64 `json:"base,omitempty"`
	// Epoch is the epoch in which the write was decided. The server must still be in it.
	Epoch trust.Epoch `json:"epoch,omitempty"`
	// Confirms makes an update keep the row's version. See [trust.Confirm].
	Confirms bool `json:"confirms,omitempty"`
	// Urgent is set for a holder's write that can wait no longer for a restore. See restore.go.
	Urgent bool `json:"urgent,omitempty"`

	Holder      string      `json:"holder"`
	Seconds     int32       `json:"seconds"`
	Acquired    lease.Stamp `json:"acquired"`
	Renewed     lease.Stamp `json:"renewed"`
	Transitions int32       `json:"transitions"`
	Annotations string      `json:"notes,omitempty"`
}

func (c change) key() key { return key{Namespace: c.Namespace, Name: c.Name} }

// A request is one caller's part of a batch.
type request struct {
	operation operation
	change
	// write is set for an update, an insert or a deletion.
	write trust.Write
	// watcher is what a request to listen subscribes.
	watcher *watcher

	// The session sets the remaining fields.
	ctx   context.Context
	reply chan reply
	// isolated gives the request a statement of its own. It is set after a shared statement has
	// failed on bad data, which may have been this request's.
	isolated bool
	// retries counts the retries that are limited by maxRetries.
	retries int
}

// A reply answers a request.
type reply struct {
	// records holds what a read found.
	records []lease.Record
	// inDoubt means that the record may be a write of this process that no standby has.
	inDoubt bool
	// epoch is the server's epoch at a read.
	epoch trust.Epoch
	// version is the row's version after a write.
	version uint64
	err     error
}

func operationOf(w trust.Write) operation {
	switch {
	case w.Kind == trust.Delete:
		return deleting
	case w.Record.Exists():
		return updating
	default:
		return inserting
	}
}

func newWrite(w trust.Write) request {
	r := lease.Editable(w.Record) // The request may outlive its caller.
	w.Record = r
	return request{
		operation: operationOf(w),
		write:     w,
		change: change{
			Namespace:   w.Key.Namespace,
			Name:        w.Key.Name,
			Base:        r.Version,
			Epoch:       w.Epoch,
			Confirms:    w.Kind == trust.Confirm,
			Holder:      r.Spec.Holder,
			Seconds:     r.Spec.Seconds,
			Acquired:    r.Spec.Acquired,
			Renewed:     r.Spec.Renewed,
			Transitions: r.Spec.Transitions,
			Annotations: string(lease.Encode(r.Annotations)),
		},
	}
}

// writtenRecord returns the row after this write has succeeded, or nil for a deletion.
func (r *request) writtenRecord(version uint64) *lease.Record {
	if r.operation == deleting {
		return nil
	}
	written := r.write.Record
	written.Namespace = r.Namespace
	written.Version = version
	return &written
}
