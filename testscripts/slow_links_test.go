package testscripts

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// The election on slow links, and with many waiters.

// slowLink returns the flag for a link with a steady round trip.
func (s *scene) slowLink(roundTrip time.Duration) string {
	relay, via := s.relay()
	relay.Delay(roundTrip / 2)
	return via
}

func TestASlowLinkStillLeads(t *testing.T) {
	long(t)
	type link struct {
		flags     string
		roundTrip time.Duration
	}
	eachCase(t, map[string]link{
		"with a short retry period": {"--retry-period=0.5", 3100 * time.Millisecond},
		"from a fresh process":      {"", 2500 * time.Millisecond},
	}, func(s *scene, l link) {
		s.leader("a", l.flags+s.slowLink(l.roundTrip), "").stillLeads(2)
	})
}

func TestACandidateOnAMarginalLinkLeadsOrReleases(t *testing.T) {
	s := newScene(t)
	a := s.start("a", "--lease-duration=2"+s.slowLink(300*time.Millisecond), "")
	s.await("a starts, or gives the Lease up", func() bool {
		return len(a.starts()) > 0 || strings.Contains(a.log(), "warning: gave up the Lease without starting the job")
	})
}

func TestALinkThatIsTooSlowLocksNobodyOut(t *testing.T) {
	s := newScene(t)
	flags := "--lease-duration=2" + s.slowLink(400*time.Millisecond)
	a := s.start("a", flags+" --wait=3", "")
	a.awaitExit(125)
	s.wantError(a.log(), "too slow to renew", "raise --lease-duration")

	c := s.start("c", flags, "")
	c.awaitLog("warning: gave up the Lease without starting the job")
	s.leader("b", longLease, "")
	a.neverStarted()
	c.neverStarted()
}

func TestShortLivedWaitersDoNotCostASlowHolderItsTerm(t *testing.T) {
	long(t)
	s := newScene(t)
	a := s.leader("a", s.slowLink(1500*time.Millisecond), "")
	for i := range 25 {
		s.start(fmt.Sprint("waiter", i), "--wait=2", "")
		time.Sleep(time.Second) // The rate at which they arrive.
	}
	a.stillLeads(1)
}
