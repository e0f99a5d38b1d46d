package peering

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"leaderexec/lock/feature/internal/fakelease"
	"leaderexec/lock/lease"
)

// shortDuration is the holder's. Its long duration is fakelease.Duration.
const shortDuration = 6 * time.Second

// A scene has a holder that rides out outages, and the standby "b".
type scene struct {
	*fakelease.Lease
	standby *Standby
	log     []string
}

func newScene() *scene {
	s := &scene{Lease: fakelease.New(nil)}
	record := func(text string) { s.log = append(s.log, text) }
	s.standby = &Standby{
		Contact:    func() (address, key string) { return "b:80", "key" },
		FirstLease: "web",
		LogInfo:    record,
		Warn:       record,
	}
	s.Acquire("a")
	s.AmendTerm(func(term *lease.TermInfo) { term.RideOut(lease.TimingFor(shortDuration)) })
	return s
}

func (s *scene) offers() string { return lease.OffersAnnotation.Text(s.Record().Annotations) }

func TestAnOfferIsWrittenOnceAndWithdrawn(t *testing.T) {
	s := newScene()
	s.Amend(s.standby.Waiting(s.View("b")).Amend)
	if got := s.offers(); got != `{"v":1,"standbys":[{"id":"b","who":"b","address":"b:80","key":"key"}]}` {
		t.Errorf("the offers are %s", got)
	}
	if s.standby.Waiting(s.View("b")).Amend != nil {
		t.Error("it writes the offer again")
	}
	if (Recorder{}).Withdraw(s.View("address")) != nil {
		t.Error("a candidate without an offer withdraws one")
	}
	s.Acquire("b", Recorder{})
	if got := s.offers(); got != "" {
		t.Errorf("after it has acquired, the offers are %s", got)
	}
}

func TestWhatAStandbyLogs(t *testing.T) {
	fillOffers := func(s *scene) {
		for i := range lease.MaxPeers {
			offer := lease.Offer{Candidate: strconv.Itoa(i)}
			s.Amend(func(annotations lease.Annotations) { writeOffer(annotations, offer) })
		}
	}
	ordinaryHolder := func(s *scene) { s.Acquire("c") }
	for name, tt := range map[string]struct {
		prepare                       func(*scene)
		admitted, asked, holderIsDead bool
		want                          string
	}{
		"admitted":             {admitted: true, want: "is a peer of a, and can take over 6s after"},
		"never asked":          {want: "the holder cannot reach it at b:80; allow"},
		"asked, not admitted":  {asked: true, want: "its replies do not reach the holder"},
		"no --listen":          {prepare: func(s *scene) { s.standby.Contact = nil }, want: "it has no --listen"},
		"no room":              {prepare: fillOffers, want: "has room for 16 peers"},
		"the holder is silent": {holderIsDead: true},
		"an ordinary holder":   {prepare: ordinaryHolder},
	} {
		s := newScene()
		if tt.prepare != nil {
			tt.prepare(s)
		}
		for range 10 {
			v := s.View("b")
			v.PeerStatus.Admitted = tt.admitted
			if tt.asked {
				v.PeerStatus.PromisedAt = v.Now.Mono
			}
			s.Amend(s.standby.Waiting(v).Amend)
			s.Advance(time.Second)
			if !tt.holderIsDead {
				s.Renew()
			}
		}
		wantLines := min(len(tt.want), 1)
		if len(s.log) != wantLines || !strings.Contains(strings.Join(s.log, ""), tt.want) {
			t.Errorf("%s: it logged %q", name, s.log)
		}
	}
}

func TestWhenAPeerProvesThatItCanWrite(t *testing.T) {
	for name, tt := range map[string]struct {
		silence, lastPromise time.Duration
		want                 bool
	}{
		"a recent renewal":       {silence: shortDuration - time.Second, lastPromise: 5 * time.Second},
		"the holder still asks":  {silence: shortDuration, lastPromise: 5 * time.Second, want: true},
		"the holder is dead":     {silence: shortDuration, lastPromise: time.Second},
		"the holder has expired": {silence: fakelease.Duration, lastPromise: 5 * time.Second},
	} {
		s := newScene()
		s.Amend(s.standby.Waiting(s.View("b")).Amend)
		s.Advance(tt.silence)
		advise := func() lease.Amendment {
			v := s.View("b")
			v.PeerStatus.PromisedAt = fakelease.Start.Mono.Add(tt.lastPromise)
			return adviseTakeover(v, lease.OffersAnnotation.Read(v.Record.Annotations)).Amend
		}
		s.Amend(advise())
		if wrote := strings.Contains(s.offers(), "unrenewed"); wrote != tt.want || advise() != nil {
			t.Errorf("%s: the offers are %s", name, s.offers())
		}
	}
}

func TestAShortRunGetsNoOffer(t *testing.T) {
	s := newScene()
	s.standby.SkipsShortRuns = true
	offers := func() bool { return s.standby.Waiting(s.View("b")).Amend != nil }
	if !offers() {
		t.Error("a term with a fixed long duration gets no offer at its start")
	}
	s.AmendTerm(func(term *lease.TermInfo) { term.Grows = true })
	if offers() {
		t.Error("a growing term gets an offer at its start")
	}
	s.Advance(2 * time.Second)
	s.Renew()
	if !offers() {
		t.Error("a growing term gets no offer after its first renewal")
	}
}
