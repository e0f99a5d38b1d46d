package testscripts

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Reading and editing Leases directly.

// lease returns an empty Lease for one that is missing.
func (s *scene) lease(name string) *coordination.Lease {
	lease, err := s.leases().Get(context.Background(), name, meta.GetOptions{})
	if !apierrors.IsNotFound(err) {
		s.check(err)
	}
	return lease
}

func (s *scene) holder(name string) string {
	if holder := s.lease(name).Spec.HolderIdentity; holder != nil {
		return *holder
	}
	return ""
}

func (s *scene) wantFree(names ...string) {
	s.Helper()
	for _, name := range names {
		if holder := s.lease(name).Spec.HolderIdentity; holder != nil {
			s.Fatalf("Lease %s should be free, but has holder %q", name, *holder)
		}
	}
}

// awaitRenewals lets time pass. Unlike a sleep, it takes longer when a busy machine slows the holder.
func (s *scene) awaitRenewals(name string, count int) {
	s.Helper()
	last := s.lease(name).Spec.RenewTime
	for range count {
		s.await("Lease "+name+" is renewed", func() bool {
			time.Sleep(40 * time.Millisecond)
			before := last
			last = s.lease(name).Spec.RenewTime
			return last != nil && !last.Equal(before)
		})
	}
}

func (s *scene) awaitAnnotation(name, text string) {
	s.Helper()
	s.await("the "+name+" annotation has "+text, func() bool {
		return strings.Contains(s.lease("job").Annotations["leaderexec/"+name], text)
	})
}

// annotations returns the text of all annotations, on any store.
func (s *scene) annotations(store string) string {
	if isPostgres(store) {
		// The error is ignored because the table may not exist yet.
		text, _ := sharedPostgres.get().SQL(s.database, "SELECT notes FROM leaderexec_leases WHERE name = 'job'")
		return strings.ReplaceAll(text, `\"`, `"`)
	}
	if dir, local := strings.CutPrefix(store, " --local="); local {
		data, _ := os.ReadFile(filepath.Join(dir, "job.lease"))
		return strings.ReplaceAll(string(data), `\"`, `"`)
	}
	return fmt.Sprint(s.lease("job").Annotations)
}

func (s *scene) edit(change func(*coordination.Lease)) {
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	s.check(retry.RetryOnConflict(backoff, func() error {
		lease := s.lease("job")
		change(lease)
		_, err := s.leases().Update(context.Background(), lease, meta.UpdateOptions{})
		return err
	}))
}

// foreignLease creates a Lease as another elector would.
func (s *scene) foreignLease(name, holder string, seconds int32, renewed time.Time) {
	at := meta.NewMicroTime(renewed)
	must(s.leases().Create(context.Background(), &coordination.Lease{
		ObjectMeta: meta.ObjectMeta{Name: name},
		Spec: coordination.LeaseSpec{
			HolderIdentity:       &holder,
			LeaseDurationSeconds: &seconds,
			AcquireTime:          &at,
			RenewTime:            &at,
		},
	}, meta.CreateOptions{}))
}

// A report is one object of "status -o json".
type report struct {
	Holder, State, Message string
	Until, LastSuccessTime time.Time
	Queue                  []struct {
		Identity, Priority, Message string
		Since                       time.Time
	}
	History []struct {
		Holder, Reason, User, Host, Message string
		Start, End                          time.Time
		ExitCode                            int
	}
}

func (s *scene) report(store, lease string) report {
	var reports []report
	output := s.runLine(0, "status -q -o json "+lease+store)
	s.check(json.Unmarshal([]byte(output), &reports))
	return reports[0]
}

// setAnnotation creates the Lease, free and with one annotation.
func (s *scene) setAnnotation(name, text string) {
	s.foreignLease("job", "", 1, time.Now())
	s.edit(func(l *coordination.Lease) { l.Annotations = map[string]string{"leaderexec/" + name: text} })
}
