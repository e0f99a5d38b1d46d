package testscripts

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// Never nobody, and no leader lost for nothing. These use the default deadlines.

const brisk = "--retry-period=0.5"

// pastTheDeadline is enough renewals, at the brisk pace, to outlast the renew deadline.
const pastTheDeadline = 21

func TestACrashIsReleasedAtOnce(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		a := s.leader("a", longLease+store, "")
		b := s.standby("b", longLease+store, "")
		s.check(syscall.Kill(a.awaitJob().PID, syscall.SIGKILL))
		a.awaitExit(137)
		b.awaitJob()
	})
}

func TestOneRenewalHangs(t *testing.T) {
	t.Parallel()
	for name, commits := range map[string]bool{"on its way": false, "after committing": true} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			proxy, via := s.proxy()
			a := s.leader("a", brisk+via, "")
			var hung atomic.Bool
			proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
				if r.Method != http.MethodPut || hung.Swap(true) {
					upstream.ServeHTTP(w, r)
					return
				}
				if request := detach(r); commits {
					upstream.ServeHTTP(discarded(), request)
				}
				<-r.Context().Done()
			})
			a.awaitLog("no answer about Lease")
			a.stillLeads(pastTheDeadline / 2)
		})
	}
}

func TestASilentConnection(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	a := s.leader("a", brisk+via, "")
	b := s.standby("b", brisk+via, "")
	relay.Strand()
	b.awaitLog("no answer about Lease")
	a.stillLeads(4)
	// Without a working watch it could not tell this release from an expiry.
	c := s.standby("c", longLease, "")
	b.Signal(syscall.SIGSTOP)
	a.Signal(syscall.SIGTERM)
	c.awaitJob()
	b.Signal(syscall.SIGCONT)
	b.awaitLog("held by c")
	c.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestTooManyRequests(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", brisk+via, "")
	var refused atomic.Int32
	until := sync.OnceValue(func() time.Time { return time.Now().Add(3 * time.Second) })
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Method != http.MethodPut || time.Now().After(until()) {
			upstream.ServeHTTP(w, r)
			return
		}
		refused.Add(1)
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
	})
	a.stillLeads(pastTheDeadline)
	if n := refused.Load(); n < 1 || n > 4 {
		s.Fatalf("%d requests in three seconds do not honour Retry-After: 1", n)
	}
}

func TestServerRestart(t *testing.T) {
	long(t)
	// Not parallel: starting a server takes both cores from the tests with short deadlines.
	own := must(cluster.Start())
	t.Cleanup(own.Stop)
	s := newSerialScene(t)
	s.ownCluster = own
	a := s.leader("a", longLease, "")
	b := s.standby("b", longLease, "")
	s.check(own.Restart())
	a.awaitLog("renewals work again")
	a.stillLeads(2)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestARotatedToken(t *testing.T) {
	s := newScene(t)
	proxy, _ := s.proxy()
	var valid atomic.Value
	rotate := func(token string) {
		s.write("token.new", token)
		s.check(os.Rename(s.path("token.new"), s.path("token")))
		valid.Store("Bearer " + token)
	}
	rotate("first-secret")
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.Header.Get("Authorization") != valid.Load() {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		upstream.ServeHTTP(w, r)
	})
	access := proxy.Access("")
	access.User = &api.AuthInfo{TokenFile: s.path("token")}
	a := s.leader("a", brisk+s.through(access)+" --log-level=debug", "")
	a.stillLeads(2) // Its watch is open by now, so it is a renewal that gets refused.
	rotate("second-secret")
	a.awaitLog("credentials were not accepted")
	a.stillLeads(pastTheDeadline)
	if strings.Contains(a.log(), "-secret") {
		s.Fatal("a token reached the log")
	}
}

func TestADeletedLeaseIsPutBack(t *testing.T) {
	s := newScene(t)
	s.run(0, "leaderexec", "--lease=job", "--once=kept", "true")
	a := s.leader("a", longLease, "")
	b := s.standby("b", longLease, "")
	s.edit(func(l *coordination.Lease) { l.Labels = map[string]string{"team": "blue"} })
	s.awaitRenewals("job", 1)
	for range 3 {
		s.check(s.leases().Delete(s.Context(), "job", meta.DeleteOptions{}))
		a.stillLeads(2)
	}
	if lease := s.lease("job"); lease.Labels["team"] != "blue" || !strings.Contains(lease.Annotations["leaderexec/keys"], "kept") {
		s.Fatalf("it came back incomplete: %+v", lease.ObjectMeta)
	}
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
}

func TestTokensGrowAcrossADeletion(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.start("a", store, "-for=0").awaitExit(0)
		if dir, local := strings.CutPrefix(store, " --local="); local {
			s.check(os.RemoveAll(dir))
		} else if isPostgres(store) {
			s.sql("DROP TABLE leaderexec_leases; DROP SEQUENCE leaderexec_versions")
		} else {
			s.check(s.leases().Delete(s.Context(), "job", meta.DeleteOptions{}))
		}
		if first, second := s.Entries(rig.Start)[0], s.leader("b", store, "").awaitJob(); second.Token <= first.Token || first.Token == 0 {
			s.Fatalf("tokens %d and then %d", first.Token, second.Token)
		}
	})
}

func TestEditedMetadata(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	b := s.standby("b", longLease, "")
	owner := meta.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: "1234"}
	for _, term := range []string{"", "garbage", `{"nonce":7}`} {
		s.edit(func(l *coordination.Lease) {
			l.Labels, l.OwnerReferences = map[string]string{"team": "blue"}, []meta.OwnerReference{owner}
			l.Annotations = map[string]string{"example.com/note": "mine", "leaderexec/future": "{}", "leaderexec/term": term, "leaderexec/bid": "["}
		})
		a.stillLeads(2)
	}
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.Signal(syscall.SIGTERM)
	b.awaitExit(0)
	lease := s.lease("job")
	if lease.Labels["team"] != "blue" || lease.Annotations["example.com/note"] != "mine" || lease.Annotations["leaderexec/future"] != "{}" ||
		len(lease.OwnerReferences) != 1 {
		s.Fatalf("metadata was lost: %+v", lease.ObjectMeta)
	}
	// What Python and Java clients need of a released Lease.
	if spec := lease.Spec; spec.HolderIdentity != nil || *spec.LeaseDurationSeconds != 1 || spec.AcquireTime == nil ||
		spec.RenewTime == nil || *spec.LeaseTransitions != 1 {
		s.Fatalf("released as %+v", spec)
	}
}

func TestARoleWithoutWatchPolls(t *testing.T) {
	s := newScene(t)
	via := s.withToken(s.account("app", leaseRule("get create update")))
	a := s.leader("a", longLease+via, "")
	b := s.standby("b", longLease+via, "")
	b.awaitLog("polling every")
	a.stillLeads(3)
	a.Signal(syscall.SIGTERM)
	b.awaitJob()
	b.stillLeads(2)
	if warnings := strings.Count(b.log(), "warning"); warnings != 1 {
		s.Fatalf("%d warnings, want one", warnings)
	}
}

func TestARightThatIsWithdrawnIsRetried(t *testing.T) {
	s := newScene(t)
	proxy, via := s.proxy()
	a := s.leader("a", longLease+via, "")
	var refused atomic.Int32
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if refused.Add(1) <= 3 {
			http.Error(w, "Forbidden", http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	a.awaitLog("access denied")
	a.stillLeads(2)
}

func TestAServerThatIsDownAtTheStart(t *testing.T) {
	s := newScene(t)
	relay, via := s.relay()
	relay.Cut()
	a := s.start("a", shortLease+via, "")
	a.awaitLog("trying again")
	relay.Mend()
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

func TestIdleStandbysMakeNoRequests(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	proxy, via := s.proxy()
	for _, name := range []string{"b", "c", "d"} {
		s.queued(name, longLease+via)
	}
	a.stillLeads(3)
	before := proxy.Requests()
	if a.stillLeads(6); proxy.Requests() != before {
		s.Fatalf("idle standbys made %d requests", proxy.Requests()-before)
	}
}
