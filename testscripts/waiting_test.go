package testscripts

import (
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAServerThatIsDownAtTheStart(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	relay.Cut()
	a := s.start("a", shortLease+via, "")
	a.awaitLog("trying again")
	relay.Restore()
	a.awaitJob()
}

func TestAnUnreachableServerIsNeverBusy(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "")
	relay, via := s.relay()
	b := s.standby("b", shortLease+via+" --wait=5", "")
	relay.Cut()
	c := s.start("c", "--lease-duration=2 --no-wait"+via, "")
	b.awaitExit(125)
	c.awaitExit(125)
	s.wantIn(c.log(), "still failing after 2s")
}

func TestNoWaitWatchesAHolderThatLooksDead(t *testing.T) {
	s := newScene(t)
	s.foreignLease("job", "ghost", 2, time.Now().Add(-time.Hour))
	s.start("a", "--no-wait", "-for=0").awaitExit(0)

	// This one's clock is an hour slow, but it renews.
	s.edit(func(l *coordination.Lease) {
		l.Spec.HolderIdentity, l.Spec.LeaseDurationSeconds = new("slow"), new(int32(300))
		l.Spec.RenewTime = new(meta.NewMicroTime(time.Now().Add(-time.Hour)))
	})
	b := s.start("b", "--no-wait", "")
	b.awaitLog("looks abandoned")
	s.edit(func(l *coordination.Lease) { l.Spec.RenewTime.Time = l.Spec.RenewTime.Add(time.Second) })
	b.awaitExit(123)
}
