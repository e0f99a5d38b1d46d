// Package lease is the stored format: a Lease, its notes, and the Store that keeps them.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Store keeps Leases. Errors other than those named here may go away, and
// after one a write may or may not have happened.
type Store interface {
	// Get returns the latest Record, with Version 0 if there is none.
	Get(ctx context.Context, name string) (Record, error)
	// Swap writes next if the stored Version is still next.Version, and
	// returns what it stored. Otherwise it fails with ErrConflict.
	Swap(ctx context.Context, next Record) (Record, error)
	// Watch reports the Record, if any, and then changes to it, until ctx or
	// the stream ends. Reports are hints: they may be late, or stop silently.
	// A deletion is reported with Version 0. With an empty name, it is every Record that is watched.
	Watch(ctx context.Context, name string, report func(Record)) error
	// List reports every Record in order of name.
	List(ctx context.Context, report func(Record)) error
	// Delete removes a Record if the stored Version is still its own. Otherwise it fails with ErrConflict.
	Delete(ctx context.Context, r Record) error
}

// ErrConflict means that the Record changed since it was read. The change may
// be an earlier write of the caller's own.
var ErrConflict = errors.New("the Lease changed since it was read")

// ErrDenied marks a request that the caller has no right to make.
var ErrDenied = errors.New("access denied")

// ErrRefused marks a fault with a known cause, such as credentials, admission or
// the disk, and not the network. Its text names the remedy.
var ErrRefused = errors.New("refused")

// Refused marks err as [ErrRefused], and leaves its text as it is.
func Refused(err error) error { return refusal{err} }

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// ErrNotesDropped marks a write that was stored without its notes.
var ErrNotesDropped = errors.New("the server strips the annotations")

// CheckNotes returns an error if the server has dropped a note that was sent.
func CheckNotes(sent, stored Record) error {
	for name := range sent.Notes {
		if _, kept := stored.Notes[name]; !kept {
			return Refused(fmt.Errorf("%w of Lease %q, where terms and keys are kept; exempt %s* from the admission webhook or policy that removes them",
				ErrNotesDropped, stored.Name, NotePrefix))
		}
	}
	return nil
}

// An IncurableError is a fault that waiting cannot cure. Its text names the remedy.
type IncurableError struct{ Err error }

func (e IncurableError) Error() string { return e.Err.Error() }
func (e IncurableError) Unwrap() error { return e.Err }

// A ThrottledError asks the caller to pause before the next request.
type ThrottledError struct {
	Err   error
	Pause time.Duration
}

func (e ThrottledError) Error() string { return e.Err.Error() }
func (e ThrottledError) Unwrap() error { return e.Err }

// Incurable reports whether err is an [IncurableError].
func Incurable(err error) bool {
	_, ok := errors.AsType[IncurableError](err)
	return ok
}
