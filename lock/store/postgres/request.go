package postgres

import (
	"context"

	"leaderexec/lock/lease"
)

// An operation is a kind of request. A batch runs them in this order, so renewals go first.
type operation uint8

const (
	updating operation = iota
	inserting
	deleting
	stamping // Stores the age of the epoch; see failover.go.
	listening
	getting
	listing
)

// writesLease reports whether the operation changes a Lease's row.
func (o operation) writesLease() bool {
	return o == updating || o == inserting || o == deleting
}

// A key identifies a Lease's row.
type key struct{ namespace, name string }

// A change is a request's element in the JSON array that a statement takes as $1. A read sets only
// Namespace and Name.
type change struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Base is the version that the row must still have.
	Base uint64 `json:"base,omitempty"`
	// Epoch is the epoch in which the write was decided. The server must still be in it.
	Epoch epoch `json:"epoch,omitempty"`
	// Confirms makes an update keep the row's version. See [Store.readConfirmed].
	Confirms bool `json:"confirms,omitempty"`

	Holder      string      `json:"holder"`
	Seconds     int32       `json:"seconds"`
	Acquired    lease.Stamp `json:"acquired"`
	Renewed     lease.Stamp `json:"renewed"`
	Transitions int32       `json:"transitions"`
	Annotations string      `json:"notes,omitempty"`
}

func (c change) key() key { return key{namespace: c.Namespace, name: c.Name} }

// A request is one caller's part of a batch.
type request struct {
	operation operation
	change
	// record is what an update or an insert writes.
	record lease.Record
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
	// unconfirmed means that the record may be a write of this process that no standby has.
	unconfirmed bool
	// version is the row's version after a write.
	version uint64
	err     error
}

// newWrite returns a request to update, insert or delete r.
func newWrite(op operation, namespace string, r lease.Record, decidedIn epoch) request {
	return request{
		operation: op,
		record:    lease.Editable(r),
		change: change{
			Namespace:   namespace,
			Name:        r.Name,
			Base:        r.Version,
			Epoch:       decidedIn,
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
	written := r.record
	written.Namespace = r.Namespace
	written.Version = version
	return &written
}
