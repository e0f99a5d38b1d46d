package lease

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A Store keeps Leases. Any error that this file does not name is temporary, and leaves
// it unknown whether a write happened.
type Store interface {
	// Get returns the latest Record, with Version 0 if there is none.
	Get(ctx context.Context, name string) (Record, error)
	// Swap writes next if the stored Version is still next.Version, and
	// returns what it stored. Otherwise it fails with ErrConflict.
	Swap(ctx context.Context, next Record) (Record, error)
	// Watch reports the Record, if any, and then changes to it, until ctx or
	// the stream ends. Reports are hints: they may be late, or stop silently.
	// A deletion is reported with Version 0. An empty name watches every Record.
	Watch(ctx context.Context, name string, report func(Record)) error
	// List reports every Record in order of name.
	List(ctx context.Context, report func(Record)) error
	// Delete removes r if the stored Version is still r.Version, and otherwise fails
	// with ErrConflict.
	Delete(ctx context.Context, r Record) error
}

// ErrConflict means that the Record changed since it was read. The change may
// be an earlier write of the caller's own.
var ErrConflict = errors.New("the Lease changed since it was read")

// ErrDenied marks a request that the caller has no permission to make.
var ErrDenied = errors.New("access denied")

// ErrRefused marks an error with a known cause other than the network, such as credentials,
// admission control or the disk. The error's text names the remedy.
var ErrRefused = errors.New("refused")

// Refused marks err as [ErrRefused], and leaves its text as it is.
func Refused(err error) error { return refusal{err} }

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// ErrAnnotationsDropped marks a write that was stored without its annotations.
var ErrAnnotationsDropped = errors.New("the server strips the annotations")

// CheckAnnotationsKept returns an error if the server has dropped an annotation that was sent.
func CheckAnnotationsKept(sent, stored Record) error {
	for name := range sent.Annotations {
		if _, kept := stored.Annotations[name]; !kept {
			return Refused(fmt.Errorf("%w of Lease %q, where terms and keys are kept; "+
				"exempt %s* from the admission webhook or policy that removes them",
				ErrAnnotationsDropped, stored.Name, AnnotationPrefix))
		}
	}
	return nil
}

// An IncurableError is an error that retrying cannot fix. Its text names the remedy.
type IncurableError struct{ Err error }

func (e IncurableError) Error() string { return e.Err.Error() }
func (e IncurableError) Unwrap() error { return e.Err }

// A ThrottledError asks the caller to wait before the next request.
type ThrottledError struct {
	Err   error
	Delay time.Duration
}

func (e ThrottledError) Error() string { return e.Err.Error() }
func (e ThrottledError) Unwrap() error { return e.Err }

// Incurable reports whether err is an [IncurableError].
func Incurable(err error) bool {
	_, ok := errors.AsType[IncurableError](err)
	return ok
}
