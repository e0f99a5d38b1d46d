package testscripts

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// The stated duration is longer than waitTimeout, so whoever takes over from a silent holder is a peer.
const rideOut = shortLease + " --ride-out=5m" + listening

// peer starts a standby, and waits until it has been admitted.
func (s *scene) peer(name, flags string) *candidate {
	s.Helper()
	c := s.start(name, rideOut+flags, stubbornJob)
	c.awaitLog("this standby is a peer of")
	return c
}

// waitSeconds lets about so many seconds go by.
func (s *scene) waitSeconds(seconds int) {
	for range seconds {
		s.waitASecond()
	}
}

// behindRelay returns flags by which other candidates reach a standby only through the relay.
func (s *scene) behindRelay() (*cluster.Relay, string) {
	address := "127.0.0.1:" + rig.FreePort()
	relay := must(cluster.NewRelay(address))
	s.Cleanup(relay.Close)
	return relay, shortLease + " --ride-out=5m --listen=" + address + " --advertise=" + relay.Address()
}

func TestAnOutageCostsNoWork(t *testing.T) {
	slow(t)
	eachCase(t, map[string]int{"alone": 0, "with two peers": 2}, func(s *scene, peers int) {
		relay, via := s.relay()
		a := s.leader("a", rideOut+via, "")
		for i := range peers {
			s.peer(fmt.Sprint("peer", i), via)
		}
		a.awaitMetric(fmt.Sprint("peers ", peers))
		a.awaitMetric("riding_out 0")
		relay.Cut()
		a.awaitLog("riding out an outage")
		a.awaitMetric("riding_out 1")
		s.waitSeconds(12)
		a.awaitStatus("/readyz", http.StatusOK)
		a.awaitStatus("/leader", http.StatusOK, `"holder":"a"`)
		relay.Restore()
		a.awaitMetric("riding_out 0")
		a.stillLeads(3)
		s.wantNotIn(a.log(), "error:")
	})
}

// etcd stores a renewal and stops, or the server answers reads and no writes. Peers must not take that for a holder that is cut off.
func TestAServerThatHalfWorksCostsNoWork(t *testing.T) {
	slow(t)
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", rideOut+via, "")
	s.peer("b", via)
	var landed, mended atomic.Bool
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method != http.MethodPut || mended.Load() {
			upstream.ServeHTTP(w, r)
			return
		} else if !landed.Swap(true) {
			upstream.ServeHTTP(discardResponse(), detach(r))
		}
		http.Error(w, "etcdserver: mvcc: database space exceeded", http.StatusInternalServerError)
	})
	a.awaitLog("riding out an outage")
	s.waitSeconds(14)
	mended.Store(true)
	a.stillLeads(3)
}

func TestAnOutageLongerThanRideOutStopsTheJob(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+" --ride-out=4s"+via, stubbornJob)
	b := s.standby("b", shortLease, "")
	relay.Cut()
	b.awaitLog("add --ride-out and --listen to take over in 6s")
	b.awaitLog("may be riding out an outage")
	b.awaitJob()
	a.awaitExit(75)
	s.wantError(a.log(), "leadership lost", "longer than --ride-out 4s")
}

func TestWithoutRideOutTheErrorNamesIt(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+via, "")
	relay.Cut()
	a.awaitExit(75)
	s.wantError(a.log(), "leadership lost", "run it with --ride-out")
}

func TestAPeerTakesOver(t *testing.T) {
	eachCase(t, map[string]func(*candidate, *cluster.Relay){
		"from a holder that is frozen": func(a *candidate, _ *cluster.Relay) { a.Signal(syscall.SIGSTOP) },
		"from a holder that is cut from the server": func(a *candidate, relay *cluster.Relay) {
			relay.Cut()
			a.awaitExit(75)
			a.scene.wantError(a.log(), "leadership lost", "the peer b", "it is taking over")
		},
	}, func(s *scene, strike func(*candidate, *cluster.Relay)) {
		relay, via := s.relay()
		a := s.leader("a", rideOut+via, stubbornJob)
		b := s.peer("b", "")
		s.wantIn(s.run(0, "leaderexec", "status", "job", "-o", "json"), `"peer": true`)
		strike(a, relay)
		b.awaitJob()
	})
}

func TestPeersOfSetsSlotsAndWarmJobs(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{"a set": " --lease=job,extra", "a slot": " --slots=1", "warm": " --warm", "local": ""}, func(s *scene, flags string) {
		if flags == "" {
			flags = s.localStore()
		}
		a := s.leader("a", rideOut+flags, stubbornJob)
		b := s.peer("b", flags)
		s.waitSeconds(2) // For the other Lease of the set.
		a.Signal(syscall.SIGSTOP)
		b.awaitJob()
	})
}

func TestAPeerThatFallsSilentDuringAnOutageStopsTheJob(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", rideOut+via, stubbornJob)
	s.peer("b", via)
	link, flags := s.behindRelay()
	c := s.start("c", flags, "")
	a.awaitMetric("peers 2")
	link.Cut() // So c has the server, and hears nothing more of a.
	relay.Cut()
	c.awaitJob()
	s.wantError(a.log(), "leadership lost", "the peer c")
}

func TestAHolderDropsAPeerThatHasGone(t *testing.T) {
	slow(t)
	eachCase(t, map[string]syscall.Signal{"it leaves": syscall.SIGTERM, "it is frozen": syscall.SIGSTOP}, func(s *scene, sig syscall.Signal) {
		relay, via := s.relay()
		a := s.leader("a", rideOut+via, "")
		b := s.peer("b", via)
		a.awaitMetric("peers 1")
		b.Signal(sig)
		a.awaitMetric("peers 0")
		s.await("its offer has gone", func() bool { return s.lease("job").Annotations["leaderexec/offers"] == "" })
		relay.Cut()
		a.awaitLog("riding out an outage")
		s.waitSeconds(4)
		relay.Restore()
		a.stillLeads(2)
	})
}

func TestAStandbyThatCannotBecomeAPeerSaysWhy(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", rideOut+via, "")
	link, flags := s.behindRelay()
	link.Cut()
	blocked, deaf := s.start("blocked", flags, ""), s.start("deaf", shortLease+" --ride-out=5m", "")
	for c, cause := range map[*candidate]string{blocked: "NetworkPolicy", deaf: "no --listen"} {
		c.awaitLog("cannot become a peer")
		s.wantError(c.log(), "cannot become a peer", cause, "5m31s")
	}
	a.awaitLog("the standby blocked at " + link.Address() + " has not promised to wait")
	relay.Cut()
	a.awaitLog("riding out an outage")
	s.waitSeconds(8)
	s.wantIn(s.run(0, "leaderexec", "status", "job"), "stale")
	relay.Restore()
	a.stillLeads(2)
	link.Restore()
	blocked.awaitLog("this standby is a peer of a")
}

func TestAWaiterWithALimitWatchesASilentHolderThatRidesOut(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", rideOut, "")
	s.run(123, "leaderexec", "--lease=job", "--no-wait", "true")
	a.Signal(syscall.SIGSTOP)
	s.await("the holder looks stale", func() bool { return s.report("", "job").State == "stale" })
	b := s.start("b", "--no-wait", "")
	b.awaitLog("with its job running; only a peer can take it in the next 5m31s")
	a.Signal(syscall.SIGKILL)
	b.awaitJob()
}

func TestAJobThatEndsDuringAnOutageIsReleasedAfterIt(t *testing.T) {
	eachCase(t, map[string]bool{"the server returns": false, "TERM ends the wait": true}, func(s *scene, terminate bool) {
		relay, via := s.relay()
		a := s.leader("a", rideOut+via, "-exit=3")
		relay.Cut()
		a.awaitLog("riding out an outage")
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGTERM))
		if a.awaitLog("for the server, to release the Lease"); terminate {
			a.Signal(syscall.SIGTERM)
			a.awaitExit(3)
			return
		}
		relay.Restore()
		a.awaitExit(3)
		s.wantFree("job")
		s.wantLastTerm("a", "exited")
	})
}

func TestAReleaseWithoutRideOutWaitsOutTheStatedDuration(t *testing.T) {
	slow(t)
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", shortLease+" --ride-out=10s"+listening+via, stubbornJob)
	old := binary{s, secondRelease.get(), ""}.standby("old", shortLease, "")
	relay.Cut()
	a.awaitLog("riding out an outage")
	old.awaitJob()

	// It keeps the annotations that it does not know, and they make nobody a peer.
	b := s.standby("b", rideOut, "")
	old.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func (s *scene) offerOf(identity string) (offer lease.Offer) {
	s.await(identity+" has an offer", func() bool {
		for _, stored := range lease.OffersAnnotation.Read(lease.Annotations{lease.OffersAnnotation.Name: s.lease("job").Annotations["leaderexec/offers"]}).List {
			if stored.Known.Identity == identity {
				offer = stored.Known
			}
		}
		return offer.Identity != ""
	})
	return offer
}

func TestThePeerRouteRefusesInvalidRequests(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", rideOut, "")
	b := s.peer("b", "")
	post := func(body string) int {
		response, err := http.Post("http://"+b.address()+"/peer", "application/json", strings.NewReader(body))
		s.check(err)
		defer response.Body.Close()
		return response.StatusCode
	}
	question := func(peer, term string) string {
		return string(must(json.Marshal(election.Question{Lease: "job", Term: term, Peer: peer, Challenge: "1"})))
	}
	for body, want := range map[string]int{
		"": http.StatusBadRequest, "{}": http.StatusBadRequest, "\x1b[2J": http.StatusBadRequest, strings.Repeat(" ", 2000): http.StatusRequestEntityTooLarge,
		question("stranger", "x.1"): http.StatusConflict, question(s.offerOf("b").Candidate, "x.1"): http.StatusConflict,
	} {
		if got := post(body); got != want {
			s.Errorf("%.60q gave %d, want %d", body, got, want)
		}
	}
	// These never finish their bodies, and there are more of them than the server keeps.
	var last net.Conn
	for range 200 {
		last = must(net.Dial("tcp", b.address()))
		defer last.Close()
		_, _ = io.WriteString(last, "POST /peer HTTP/1.1\r\nHost: b\r\nContent-Length: 100\r\n\r\n{")
	}
	s.check(last.SetReadDeadline(time.Now().Add(waitTimeout)))
	s.wantIn(string(must(io.ReadAll(last))), "400 Bad Request")
	a.stillLeads(3)
	a.awaitMetric("peers 1")
	b.neverStarted()
}

func TestOnlyTheOffersKeyMakesAPromise(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", rideOut, "")
	var elsewhere atomic.Int32
	impostor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/peer" {
			elsewhere.Add(1)
		} else if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "redirects") {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		} else {
			_, _ = w.Write(make([]byte, 64))
		}
	}))
	defer impostor.Close()
	address, key := impostor.Listener.Addr().String(), strings.Repeat("B", 43)+"="
	s.edit(func(l *coordination.Lease) {
		l.Annotations["leaderexec/offers"] = fmt.Sprintf(`{"v":1,"standbys":[{"id":"1","who":"forges","address":%q,"key":%q},`+
			`{"id":"redirects","who":"redirects","address":%[1]q,"key":%[2]q},{"id":"3","who":"garbage\u001b","address":"%[1]s/elsewhere?","key":%[2]q}]}`, address, key)
	})
	for _, refusal := range []string{"not a promise of its own", "status 307", "its request to be a peer is invalid"} {
		a.awaitLog(refusal)
	}
	if s.wantNotIn(a.log(), "peers have changed", "\x1b"); elsewhere.Load() > 0 || len(s.Entries(rig.Start)) != 1 {
		s.Fatal("the holder has called another path")
	}
}
