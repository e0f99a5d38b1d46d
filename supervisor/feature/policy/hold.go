package policy

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/lock/feature/hold"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// NoJob is a supervisor.BeforeStep. It ends a term that has no COMMAND, and only exists to make or
// end a hold.
func NoJob(*supervisor.Term) lease.Reason { return lease.Exited }

// A Hold does the part of --hold that comes after an attempt.
type Hold struct {
	Lease    string
	Identity string
	Length   time.Duration
	Message  string
	// HasCommand is false if making the hold is all that there is to do.
	HasCommand bool
	Log        zerolog.Logger
}

// ExtendExisting extends this identity's hold, if the attempt gave up because that hold exists.
// That happens only without a COMMAND. It returns the result that replaces the attempt's, or
// retry if the hold has ended meanwhile and another attempt must make a new one.
func (h Hold) ExtendExisting(editor Editor, result supervisor.Result) (_ supervisor.Result, retry bool) {
	if !errors.Is(result.Err, hold.ErrAlreadyHeld) {
		return result, false
	}
	extended, err := editor.Edit(h.Lease, 0, hold.Extension(h.Identity, h.Length, h.Message))
	if errors.Is(err, hold.ErrGone) {
		return result, true
	}
	if err != nil {
		err = fmt.Errorf("the hold may not be extended, in which case it is unchanged: %w", err)
		return supervisor.ResultOf(err), false
	}
	return supervisor.Result{Reason: lease.Exited, LastSeen: extended.Record}, false
}

// Verify logs whether the term has left a hold. If there is none, and the hold was all that there was
// to do, it returns the result with an error instead.
func (h Hold) Verify(result supervisor.Result) supervisor.Result {
	if result.Reason == "" || result.MustExit {
		return result
	}
	until, isHold := result.LastSeen.HoldEnds()
	if isHold && result.LastSeen.Spec.Holder == h.Identity {
		h.Log.Info().Msgf("Lease %q is kept for %s until %s", h.Lease, h.Identity, until.Format(time.RFC3339))
		return result
	}
	err := h.whyMissing(result)
	if err == nil {
		return result
	}
	if !h.HasCommand && result.Exit == 0 {
		result.Err = err
		return result
	}
	h.Log.Error().Msg(err.Error())
	return result
}

// whyMissing explains why the Lease shows no hold of ours. It returns nil if the release worked and
// this identity still has the Lease, for example because its next step has resumed the hold.
func (h Hold) whyMissing(result supervisor.Result) error {
	switch {
	case !hold.Follows(result.Reason):
		return fmt.Errorf("the term ended with the reason %s, so Lease %q is not kept for %s",
			result.Reason, h.Lease, h.Identity)
	case result.Unreleased != nil:
		return fmt.Errorf("the write of the hold got no answer, so Lease %q may or may not be kept for %s; "+
			`see "leaderexec status %[1]s"`, h.Lease, h.Identity)
	case result.LastSeen.Spec.Holder != h.Identity:
		return fmt.Errorf("someone has ended the hold, so Lease %q is not kept for %s", h.Lease, h.Identity)
	}
	return nil
}
