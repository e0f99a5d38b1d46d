package testscripts

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

// Leases that someone else has edited, deleted, replaced or restored.

func TestARestoredLeaseIsReleased(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease, "")
	backup := s.lease("job")
	a.stillLeads(3)
	// What clients see of a restore with the revision bumped: old content under a new version.
	s.edit(func(l *coordination.Lease) { l.Spec, l.Annotations = backup.Spec, backup.Annotations })
	a.awaitExit(75)
	s.wantFree("job")
}

func TestAnAnnotationThatClaims68Years(t *testing.T) {
	s := newScene(t)
	must(s.leases().Create(s.Context(), &coordination.Lease{ObjectMeta: meta.ObjectMeta{
		Name: "job", Annotations: map[string]string{"leaderexec/term": `{"v":1,"nonce":"x.1","duration":2147483647}`},
	}}, meta.CreateOptions{}))
	s.wantIn(s.run(123, s.witnessCommand("a", "--no-wait", "")...), "free only in 596523h", "remove the annotation leaderexec/term")
	s.run(0, "kubectl", "annotate", "lease", "job", "leaderexec/term-")
	s.leader("b", "--no-wait", "")
}

func TestAnotherHolderIsWrittenByHand(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", "--lease-duration=300 --grace=300", stubbornJob) // Only its watch can tell it in time.
	s.edit(func(l *coordination.Lease) { l.Spec.HolderIdentity = new("intruder") })
	version := s.lease("job").ResourceVersion
	s.await("the job is dead", func() bool { return !s.Running("job") })
	a.awaitExit(75)
	if lease := s.lease("job"); lease.ResourceVersion != version {
		s.Fatalf("the ousted holder wrote: %+v", lease)
	}
	s.wantIn(s.run(125, "leaderexec", "step-down", "job"), "intruder, is not leaderexec")
}

func TestTheHolderIsBlankedByHand(t *testing.T) {
	s := newScene(t)
	a := s.leader("a", longLease+" --grace=300", stubbornJob)
	b := s.standby("b", longLease, "")
	a.Signal(syscall.SIGSTOP)
	s.edit(func(l *coordination.Lease) { l.Spec.HolderIdentity = nil })
	s.wantIn(s.run(123, "leaderexec", "--lease=job", "--wait=1", "true"), "still in use by its last holder")
	b.neverStarted()
	a.Signal(syscall.SIGCONT)
	b.awaitJob()
	a.awaitExit(75)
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

func TestAReplacedLeaseIsWaitedOut(t *testing.T) {
	slow(t)
	eachCase(t, map[string]string{"replaced": "", "deleted and made anew": "--force"}, func(s *scene, force string) {
		relay, via := s.relay()
		// The default duration leaves kubectl time to replace the Lease before it expires, on a busy machine too.
		s.leader("a", via, "-deaf")
		b := s.standby("b", "", "")
		s.awaitRenewals("job", 1)
		relay.Cut()
		s.write("lease.yaml", "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: job}, spec: {}}")
		s.run(0, strings.Fields("kubectl replace -f lease.yaml "+force)...)
		b.awaitJob()
		s.wantIn(b.log(), "has restarted the wait")
	})
}

func TestControlCharactersInAHoldersNameAreEscaped(t *testing.T) {
	s := newScene(t)
	const odd = "\u2028\u2029\u009b\u202e"
	s.foreignLease("job", "other"+odd, 300, time.Now())
	for _, format := range []string{"text", "json"} {
		a := s.standby(format, longLease+listening+" --log-format="+format, "")
		shown := a.log() + s.run(0, "leaderexec", "status") + s.run(0, "leaderexec", "status", "-o", "json")
		if format == "text" {
			a.awaitStatus("/leader", http.StatusServiceUnavailable, `other\u2028\u2029\u009b\u202e`)
		}
		if strings.ContainsAny(shown, odd) {
			s.Fatalf("it shows %q", shown)
		}
	}
}
