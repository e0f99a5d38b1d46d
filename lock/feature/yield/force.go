package yield

import (
	"fmt"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/internal/printable"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// minWatch keeps a very short retry period from making the watch for a renewal meaningless.
const minWatch = time.Second

// Force is the edit for "leaderexec step-down --force". It frees the Lease of a holder that has
// stopped renewing. Only the caller can know that the job is dead: the checks here catch mistakes,
// and cannot tell a dead holder from one that is riding out an outage.
//
// It succeeds without a write if no term is running, or if the term ends in another way meanwhile.
func Force(holder string, limit time.Duration, about lease.About) edit.Edit {
	f := &force{holder: holder, limit: limit, about: about}
	return f.next
}

// force is the state that the edit keeps from one read to the next.
type force struct {
	holder string
	limit  time.Duration
	about  lease.About

	// target and nonce come from the first read, so that a successor with the same identity is left alone.
	target lease.Spec
	nonce  string
	// watchLeft is how much longer the target must be seen unchanged.
	watchLeft  time.Duration
	lastAnswer clock.Instant
	// giveUpAt is 0 until the first write.
	giveUpAt clock.Instant
}

func (f *force) next(v election.View) edit.Step {
	if f.nonce == "" {
		return f.begin(v)
	}
	switch {
	case !v.Record.Exists():
		return edit.Finish(fmt.Errorf("someone has deleted Lease %q meanwhile, so there is nothing to free; "+
			"its waiters log what ends their wait", v.Name))
	case f.targetHasEnded(v):
		return edit.Finish(nil) // This includes our own write, even if it seemed to fail.
	case v.Record.Spec != f.target || v.Term.Nonce != f.nonce || !v.Term.Open():
		return edit.Finish(f.aliveError(v, "just now", ""))
	}
	f.countWatchedTime(v)
	if f.watchLeft > 0 {
		return edit.Step{} // Wait, and read again.
	}
	return f.free(v)
}

func (f *force) begin(v election.View) edit.Step {
	if v.Tenure == 0 && v.Hold() != election.OthersHold {
		return edit.Finish(nil)
	}
	if err := f.checkHolder(v); err != nil {
		return edit.Finish(err)
	}
	short := v.Term.ShortDuration()
	age := v.Now.Wall.Sub(v.Record.Spec.Renewed.Time())
	if v.Record.LooksLive(short, v.Now.Wall) {
		when := fmt.Sprintf("%v ago", max(age, 0).Round(time.Second))
		retry := fmt.Sprintf(". %s; if you have confirmed that it is dead, try again in %v",
			JobMayRun(v, v.Term.Host, v.ExpiresAt()), (short-age).Truncate(time.Second)+time.Second)
		return edit.Finish(f.aliveError(v, when, retry))
	}

	f.target = v.Record.Spec
	f.nonce = v.Term.Nonce
	f.lastAnswer = v.Now.Mono
	f.watchLeft = max(2*v.Term.RetryPeriod(), minWatch)
	if age < 0 {
		// One of the wall clocks is wrong, so only watching can show that the renewal is old enough.
		f.watchLeft = max(f.watchLeft, short)
	}
	return edit.Step{}
}

// checkHolder returns an error unless the Lease has a term of leaderexec's, with the named holder.
func (f *force) checkHolder(v election.View) error {
	holder := v.Record.Spec.Holder
	switch {
	case holder == "" && !v.Term.HasHolder(f.holder):
		return fmt.Errorf("the holder has been removed from Lease %q, but its unreleased term, on host %s, is not "+
			"that of %s; name the identity that it logged when it started", v.Name, hostOf(v.Term), f.holder)
	case holder == "":
		return nil
	case holder != f.holder:
		return fmt.Errorf("%s is not the holder: Lease %q is %s; nothing was changed",
			f.holder, v.Name, v.Record.Describe())
	case isHold(v):
		return fmt.Errorf("no job is running: Lease %q is %s; that is a hold, which a plain step-down ends",
			v.Name, v.Record.Describe())
	case !v.TermIsCurrent:
		// Such a holder may have been written over a term, for whose job the caller has not vouched.
		return fmt.Errorf("the holder of Lease %q, %s, is not leaderexec and cannot be forced; "+
			"stop it yourself, and its Lease expires after %v", v.Name, holder, v.Tenure)
	default:
		return nil
	}
}

func (f *force) aliveError(v election.View, when, otherRemedy string) error {
	if v.Term.Guarded {
		return fmt.Errorf("the guard of %s renewed Lease %q %s, because its job cannot be killed; "+
			"end that job on host %s%s", f.holder, v.Name, when, hostOf(v.Term), otherRemedy)
	}
	return fmt.Errorf("%s renewed Lease %q %s, so it counts as alive; a plain step-down asks it to stop%s",
		f.holder, v.Name, when, otherRemedy)
}

func (f *force) targetHasEnded(v election.View) bool {
	spec := v.Record.Spec
	wasReleased := v.Term.Released && spec != f.target
	return wasReleased || spec.Transitions != f.target.Transitions
}

// countWatchedTime leaves out most of a long gap between answers, since the holder may have been
// unable to reach the server then too.
func (f *force) countWatchedTime(v election.View) {
	f.watchLeft -= min(v.Now.Mono.Sub(f.lastAnswer), v.Timing.Retry/2)
	f.lastAnswer = v.Now.Mono
}

// free keeps trying for at least one lease duration, even if the limit is shorter.
func (f *force) free(v election.View) edit.Step {
	if f.giveUpAt == 0 {
		f.giveUpAt = v.Now.Mono.Add(max(f.limit, v.Timing.Lease))
	}
	if v.Now.Mono > f.giveUpAt {
		return edit.Finish(fmt.Errorf("the write failed, as Lease %q kept changing; try again", v.Name))
	}
	step := edit.FreeDeadHolder(v, f.holder)
	step.Amend = Ask(v, Request{Reason: lease.StepDown, About: f.about}) // The history then says who did it.
	return step
}

// LooksSilent reports whether an edit should suggest --force: the holder is slow to expire, and has not
// renewed for its short duration. That is by the wall clock, unless the edit has watched for that long.
func LooksSilent(v election.View) bool {
	if !v.Record.Exists() || !v.IsSlowToExpire() {
		return false
	}
	short := v.Term.ShortDuration()
	isOld := v.Now.Wall.Sub(v.Record.Spec.Renewed.Time()) > short && !v.SeenToChange
	return isOld || v.Now.Mono.Sub(v.ChangedAt) > short
}

// ForceAdvice is how every message suggests --force for a silent holder: the warning first, and then a
// command that is safe to paste. storeFlags select the store, and are already quoted for a shell.
func ForceAdvice(v election.View, storeFlags string) string {
	holder := v.Record.Spec.Holder
	how := "end the wait"
	flag := "--force " + printable.ShellWord(holder)
	switch {
	case holder == "":
		how += ", with the identity that it logged when it started as HOLDER"
		flag = "--force HOLDER"
	case holder[0] == '-':
		flag = "--force=" + printable.ShellWord(holder)
	}
	until := max(v.ChangedAt.Add(v.Tenure), v.Erased.Until)
	// The quotes show where the command ends, since a log line may go on with fields.
	return fmt.Sprintf(`%s. Confirm that it is dead, and only then %s: "leaderexec step-down %s %s %s"`,
		JobMayRun(v, v.Term.Host, until), how, printable.ShellWord(v.Name), flag, storeFlags)
}

// JobMayRun warns that the job of a holder on the given host may run until the given time.
func JobMayRun(v election.View, host string, until clock.Instant) string {
	wall := v.Now.Wall.Add(until.Sub(v.Now.Mono) + time.Second) // The format rounds down.
	text := "Its job may still be running"
	if host != "" {
		text += " on host " + host
	}
	return text + " until " + wall.UTC().Format(time.RFC3339) + " at the latest"
}

func hostOf(term lease.TermInfo) string {
	if term.Host == "" {
		return "(unknown)"
	}
	return term.Host
}
