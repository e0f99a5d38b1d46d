package election_test

import (
	"errors"
	"testing"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/history"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/priority"
	"leaderexec/lock/feature/queue"
	"leaderexec/lock/feature/rollout"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/yield"
	"leaderexec/lock/lease"
)

// A table is an Election with its clock and its server moved by hand.
type table struct {
	*testing.T
	*election.Election
	elapsed, wallBehind time.Duration
	stored              lease.Record
	// out is the read or write under way; stream is the watch.
	out, stream *election.Request
}

var (
	epoch     = time.Unix(1_800_000_000, 0)
	recorders = election.Features{runs.Recorder{}, priority.Recorder{}, rollout.Recorder{}, history.Recorder{}, hold.Recorder{}, queue.Recorder{}, new(yield.Watch)}
	errSilent = errors.New("no answer")
)

// newTable takes the last feature as the queue, if it is one.
func newTable(t *testing.T, stored lease.Record, features ...election.Feature) *table {
	var order election.Queue
	if last := len(features) - 1; last >= 0 {
		if q, isQueue := features[last].(election.Queue); isQueue {
			order = q
			features = features[:last]
		}
	}
	config := defaultConfig(features...)
	config.Queue = order
	return newTableWith(t, stored, config)
}

func defaultConfig(features ...election.Feature) election.Config {
	return election.Config{
		ID:          "ME",
		Identity:    "me",
		Requirement: election.All("job"),
		Timing:      lease.TimingFor(15 * time.Second),
		Features:    append(election.Features(features), recorders...),
	}
}

func newTableWith(t *testing.T, stored lease.Record, config election.Config) *table {
	stored.Name = "job"
	tb := &table{T: t, stored: stored}
	tb.Election = election.New(config, tb.clocks())
	tb.step()
	return tb
}

func heldBy(holder string, seconds int32) lease.Record {
	return lease.Record{Version: 1, Spec: lease.Spec{Holder: holder, Seconds: seconds, Acquired: lease.StampOf(epoch), Renewed: lease.StampOf(epoch)}}
}

func (tb *table) clocks() lease.Now {
	return lease.Now{Mono: clock.Instant(time.Hour + tb.elapsed), Wall: epoch.Add(tb.elapsed - tb.wallBehind)}
}

func (tb *table) step() {
	requests, _ := tb.Advance(tb.clocks())
	for _, req := range requests {
		if req.Op == election.Watch {
			tb.stream = &req
		} else {
			tb.out = &req
		}
	}
}

func (tb *table) at(elapsed time.Duration) {
	tb.elapsed = elapsed
	tb.step()
}

// commit has the server handle the request under way, and returns the sending of the reply.
func (tb *table) commit(op election.Op) (reply func()) {
	tb.Helper()
	if tb.out == nil || tb.out.Op != op {
		tb.Fatalf("at %v the request under way is %+v, want kind %d", tb.elapsed, tb.out, op)
	}
	req, err := *tb.out, error(nil)
	if op == election.Write && req.Record.Version != tb.stored.Version {
		err = lease.ErrConflict
	} else if op == election.Write {
		version := tb.stored.Version + 100
		tb.stored, tb.stored.Version = req.Record, version
	}
	record := tb.stored
	return func() {
		tb.out = nil
		tb.Answer(tb.clocks(), req, record, err)
		tb.step()
	}
}

func (tb *table) serve(ops ...election.Op) {
	tb.Helper()
	for _, op := range ops {
		tb.commit(op)()
	}
}

func (tb *table) timeOut() {
	req := *tb.out
	tb.out = nil
	tb.Answer(tb.clocks(), req, lease.Record{}, errSilent)
	tb.at(tb.elapsed + 100*time.Millisecond)
}

// edit is someone else's write, seen through the watch.
func (tb *table) edit(change func(*lease.Record)) {
	tb.stored = lease.Editable(tb.stored)
	change(&tb.stored)
	tb.stored.Version++
	tb.Report(tb.clocks(), *tb.stream, tb.stored)
	tb.step()
}

func (tb *table) want(phase election.Phase, killAt time.Duration) {
	tb.Helper()
	status := tb.Status()
	if got := status.KillAt.Sub(clock.Instant(time.Hour)); status.Phase != phase || killAt != 0 && got != killAt {
		tb.Fatalf("at %v: phase %d with the kill at %v, want phase %d and %v", tb.elapsed, status.Phase, got, phase, killAt)
	}
}

func (tb *table) wantNoWrite() {
	tb.Helper()
	for tb.out != nil {
		tb.serve(election.Read)
	}
}

func leading(t *testing.T) *table {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read, election.Write)
	tb.at(time.Second)
	tb.want(election.Leading, 13*time.Second)
	return tb
}

func TestARenewalCountsFromWhenItWasSent(t *testing.T) {
	tb := leading(t)
	tb.at(2 * time.Second)
	reply := tb.commit(election.Write)
	tb.at(5 * time.Second)
	tb.want(election.Leading, 13*time.Second)
	reply()
	tb.want(election.Leading, 15*time.Second)
}

func TestAPassedDeadlineStaysPassed(t *testing.T) {
	tb := leading(t)
	tb.at(2 * time.Second)
	reply := tb.commit(election.Write)
	tb.elapsed = 11 * time.Second // Frozen, and on waking the reply comes first.
	reply()
	tb.want(election.Lost, 13*time.Second)
}

func TestAConflictMayHideOurOwnWrite(t *testing.T) {
	tb := leading(t)
	tb.at(2 * time.Second)
	tb.commit(election.Write)
	tb.at(6 * time.Second)
	tb.timeOut()
	tb.serve(election.Write, election.Read, election.Write)
	tb.want(election.Leading, 19100*time.Millisecond)
}

func TestALateAcquisitionStartsNothing(t *testing.T) {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read)
	reply := tb.commit(election.Write)
	tb.elapsed = 10 * time.Second
	reply()
	tb.want(election.Waiting, 0)
	if tb.commit(election.Write); tb.stored.Spec.Holder != "" {
		t.Fatalf("it should be released: %+v", tb.stored)
	}
}

// While the Lease looked expired, a slot's candidate may have started; see testscripts/models/slots.pml.
func TestALateRenewalDoesNotReviveAnAcquisition(t *testing.T) {
	tb := newTable(t, heldBy("other", 15))
	tb.serve(election.Read)
	tb.edit(func(r *lease.Record) { r.Spec = heldBy("", 1).Spec })
	acquisition := *tb.out
	tb.commit(election.Write)
	tb.elapsed = 100 * time.Millisecond
	tb.Answer(tb.clocks(), acquisition, tb.stored, nil)
	tb.at(9950 * time.Millisecond) // It was frozen, so it must renew before the term can begin.
	tb.want(election.Waiting, 0)

	tb.elapsed = 16 * time.Second // It was frozen again, and the renewal is stored late.
	tb.commit(election.Write)
	tb.Report(tb.clocks(), *tb.stream, tb.stored)
	tb.step()
	tb.want(election.Waiting, 0)
}

func TestASlowAcquisitionIsRenewedBeforeTheJobStarts(t *testing.T) {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read)
	reply := tb.commit(election.Write)
	tb.elapsed = 9 * time.Second
	reply()
	tb.want(election.Waiting, 0)
	tb.serve(election.Write)
	tb.want(election.Leading, 22*time.Second)
}

func TestAWaiterCountsFromTheLastChangeOfSpec(t *testing.T) {
	tb := newTable(t, heldBy("other", 60))
	tb.serve(election.Read)
	tb.at(10 * time.Second)
	tb.edit(func(r *lease.Record) { r.Spec.Renewed = 1 }) // An absurd wall time frees nothing.
	tb.at(20 * time.Second)
	tb.edit(func(r *lease.Record) { r.Annotations["other"] = "notes restart nothing" })
	tb.at(70*time.Second - 1)
	tb.wantNoWrite()
	tb.at(70 * time.Second)
	tb.serve(election.Write)
	tb.want(election.Leading, 83*time.Second)
}

func TestAStaleReportIsIgnored(t *testing.T) {
	stored := heldBy("other", 15)
	stored.Version = 9
	tb := newTable(t, stored)
	tb.serve(election.Read)
	tb.Report(tb.clocks(), *tb.stream, lease.Record{Name: "job", Version: 8})
	tb.step()
	tb.wantNoWrite()
}

func TestAWaiterOutwaitsADeletion(t *testing.T) {
	tb := newTable(t, heldBy("other", 15))
	tb.serve(election.Read)
	tb.at(5 * time.Second)
	tb.stored = lease.Record{Name: "job"}
	tb.Report(tb.clocks(), *tb.stream, tb.stored)
	tb.step()
	tb.serve(election.Read)
	tb.at(20*time.Second - 1)
	tb.wantNoWrite()
	tb.at(20 * time.Second)
	tb.serve(election.Write)
	tb.want(election.Leading, 0)
}

func TestTheSameIdentityWithAnotherSpecIsNotUs(t *testing.T) {
	tb := leading(t)
	tb.edit(func(r *lease.Record) { r.Spec.Renewed += 5 }) // As client-go would, given our identity.
	tb.want(election.Lost, time.Second)
	tb.Leave(tb.clocks())
	tb.step()
	tb.want(election.Done, 0)
	tb.wantNoWrite()
}

func TestAReleaseIsTriedOnlyUntilExpiry(t *testing.T) {
	tb := leading(t)
	tb.Leave(tb.clocks())
	tb.step()
	tb.timeOut()
	tb.at(15*time.Second - 1)
	tb.want(election.Leaving, 0)
	tb.at(15 * time.Second)
	if tb.want(election.Done, 0); !errors.Is(tb.Status().Err, election.ErrUnreleased) {
		t.Fatalf("got %v", tb.Status().Err)
	}
}

// The first write may have been stored, so it is undone. On a slow link that is then cut, that must not outlast its expiry.
func TestARefusedCandidateExitsThoughItIsCutOff(t *testing.T) {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read)
	tb.timeOut()
	reply := tb.commit(election.Read)
	tb.elapsed += 5 * time.Second
	reply()
	tb.Answer(tb.clocks(), *tb.out, lease.Record{}, lease.IncurableError{Err: lease.ErrDenied})
	tb.step()
	tb.want(election.Leaving, 0)
	tb.at(tb.elapsed + 15*time.Second)
	tb.want(election.Done, 0)
}

func TestAnAcquisitionThatStartedNothingLeavesNoKey(t *testing.T) {
	tb := newTable(t, lease.Record{}, runs.Once("key", runs.Runner{Rerun: runs.RerunNever}))
	tb.serve(election.Read, election.Write)
	tb.Leave(tb.clocks())
	tb.step()
	if tb.serve(election.Write); len(runs.Keys(tb.stored)) != 0 {
		t.Fatalf("got %+v", runs.Keys(tb.stored))
	}
}

func TestALeaseThatTheServerAssignsIsRefused(t *testing.T) {
	tb := newTable(t, lease.Record{Version: 1, Strategy: "OldestEmulationVersion"})
	tb.serve(election.Read)
	tb.want(election.Done, 0)
	tb.wantNoWrite()
}

func TestAnEarlierWriteOfOursIsReleased(t *testing.T) {
	tb := leading(t)
	earlier := tb.stored
	tb.at(2 * time.Second)
	tb.serve(election.Write)
	tb.edit(func(r *lease.Record) { r.Spec = earlier.Spec }) // As after restoring etcd.
	tb.want(election.Lost, 2*time.Second)
	tb.Leave(tb.clocks())
	tb.step()
	if tb.serve(election.Write); tb.stored.Spec.Holder != "" {
		t.Fatalf("it should be released: %+v", tb.stored)
	}
}

func TestALinkThatIsTooSlowLeavesTheLeaseToOthers(t *testing.T) {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read)
	for range 2 { // The acquisition, and a renewal that is no quicker.
		reply := tb.commit(election.Write)
		tb.elapsed += 4800 * time.Millisecond
		reply()
	}
	tb.serve(election.Write)
	if tb.want(election.Waiting, 0); tb.stored.Spec.Holder != "" || !errors.Is(tb.Status().RequestErr, lease.ErrRefused) {
		t.Fatalf("it should have released, and say why: %+v, %v", tb.stored, tb.Status().RequestErr)
	}
	tb.wantNoWrite()
}

func TestAWaiterDoesNotWriteWhileARenewalIsLate(t *testing.T) {
	tb := newTable(t, heldBy("other", 15), queue.New(queue.Options{}))
	tb.elapsed = 3 * time.Second
	tb.serve(election.Read)
	tb.at(4 * time.Second)
	tb.wantNoWrite()
	tb.edit(func(r *lease.Record) { r.Spec.Renewed++ })
	if tb.serve(election.Write); len(queue.Of(tb.stored.Annotations)) != 1 {
		t.Fatalf("it should have a place: %+v", tb.stored)
	}
}

func TestAWaiterOnASlowServerStillLeavesTheQueue(t *testing.T) {
	const roundTrip = 400 * time.Millisecond
	tb := newTable(t, heldBy("other", 15), queue.New(queue.Options{}))
	tb.serve(election.Read)
	tb.elapsed = roundTrip
	tb.serve(election.Write)

	// The holder's renewal is late, so there is no room for a write until it has come.
	tb.elapsed = 3 * time.Second
	tb.Leave(tb.clocks())
	tb.step()
	tb.at(tb.elapsed + 4*roundTrip)
	tb.wantNoWrite()
	tb.want(election.Leaving, 0)
	tb.edit(func(r *lease.Record) { r.Spec.Renewed++ })
	tb.serve(election.Write)
	tb.want(election.Done, 0)
	if waiters := queue.Of(tb.stored.Annotations); len(waiters) != 0 {
		t.Fatalf("the queue still has %+v", waiters)
	}
}

// meddler writes a note while waiting, and one while leading.
type meddler struct{ election.Base }

func (meddler) Waiting(v election.View) election.Advice {
	if !v.Unavailable() || v.Record.Annotations["waiting"] != "" {
		return election.Advice{}
	}
	return election.Advice{Amend: func(notes lease.Annotations) { notes["waiting"] = "yes" }}
}

func (meddler) Leading(v election.View) lease.Amendment {
	if v.Record.Annotations["leading"] != "" {
		return nil
	}
	return func(notes lease.Annotations) { notes["leading"] = "yes" }
}

func TestAFeatureEditsNotesWhileWaitingAndLeading(t *testing.T) {
	tb := newTable(t, heldBy("other", 15), meddler{})
	if tb.serve(election.Read, election.Write); tb.stored.Spec.Holder != "other" || tb.stored.Annotations["waiting"] != "yes" {
		t.Fatalf("got %+v", tb.stored)
	}
	tb.at(15 * time.Second)
	if tb.serve(election.Write, election.Write); tb.stored.Spec.Holder != "me" || tb.stored.Annotations["leading"] != "yes" {
		t.Fatalf("got %+v", tb.stored)
	}
}

func TestRenewalTimesNeverRepeatUnderAStoppedClock(t *testing.T) {
	tb := newTable(t, lease.Record{})
	tb.serve(election.Read, election.Write)
	seen := map[lease.Stamp]bool{tb.stored.Spec.Renewed: true}
	for range 10 {
		tb.wallBehind += 2 * time.Second
		tb.at(tb.elapsed + 2*time.Second)
		if tb.serve(election.Write); seen[tb.stored.Spec.Renewed] {
			t.Fatalf("at %v the renewal time is one that a waiter may have seen before", tb.elapsed)
		}
		seen[tb.stored.Spec.Renewed] = true
	}
	tb.wallBehind += time.Hour
	tb.at(tb.elapsed + 2*time.Second)
	if tb.serve(election.Write); tb.stored.Spec.Renewed != lease.StampOf(tb.clocks().Wall) {
		t.Fatal("a clock that was set back is not followed, so client-go would see no renewal")
	}
}

func TestOnlyNewsOfASlotNeedsAnAdvance(t *testing.T) {
	tb := &table{T: t}
	tb.Election = election.New(election.Config{ID: "ME", Requirement: election.Slots("job", 1), Timing: lease.TimingFor(15 * time.Second), Features: recorders}, tb.clocks())
	stored := map[string]lease.Record{"job": {Version: 1, Annotations: lease.Annotations{}}, "job-0": heldBy("other", 15)}
	lease.DeclareSlots(1)(stored["job"].Annotations)
	watches := map[string]election.Request{}
	for range 5 {
		requests, _ := tb.Advance(tb.clocks())
		for _, req := range requests {
			if req.Op == election.Watch {
				watches[req.Record.Name] = req
			} else {
				tb.Answer(tb.clocks(), req, stored[req.Record.Name], nil)
			}
		}
	}
	slot := stored["job-0"]
	for _, change := range []struct {
		what string
		make func()
		news bool
	}{
		{"the first renewal", func() {}, true},
		{"the second", func() {}, false},
		{"a new note", func() { slot.Annotations = lease.Annotations{"yield": "{}"} }, true},
		{"one more renewal", func() {}, false},
		{"a renewal after a silence", func() { tb.elapsed += 20 * time.Second }, true},
		{"the release", func() { slot.Spec.Holder = "" }, true},
	} {
		slot.Version++
		slot.Spec.Renewed++
		change.make()
		if news := tb.Report(tb.clocks(), watches["job-0"], slot); news != change.news {
			t.Errorf("%s is news: %v", change.what, news)
		}
	}
}
