package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock"
)

// lostRace recognises a failed compare-and-swap. A PUT with no version on a
// Lease that now exists is refused as invalid, not as a conflict.
func lostRace(err error) bool {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return true
	}
	cause, ok := apierrors.StatusCause(err, meta.CauseTypeFieldValueInvalid)
	return ok && cause.Field == "metadata.resourceVersion"
}

// judge notes a success, or words a failure. A fault is incurable only if such
// a request has never worked: otherwise it is a rotation or a restart.
func (s *Store) judge(v verb, name string, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.worked[v] = true
		return nil
	}
	what := fmt.Sprintf("cannot %s Lease %q", v, s.namespace+"/"+name)
	if v == verbList {
		what = fmt.Sprintf("cannot list the Leases of namespace %q", s.namespace)
	}
	explained, workedBefore := s.explain(err), s.worked[v]
	if explained == nil {
		err = fmt.Errorf("%s: %w", what, err)
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			return lock.ThrottledError{Err: err, Pause: time.Duration(seconds) * time.Second}
		}
		return err
	}
	if aboutCredentials(err) {
		workedBefore = len(s.worked) > 0
	}
	if err = fmt.Errorf("%s: %w", what, explained); workedBefore {
		return err
	}
	return lock.IncurableError{Err: err}
}

// explain returns the cause and remedy of a fault that waiting does not cure, or nil.
func (s *Store) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return fmt.Errorf("namespace %q is being deleted; choose another with --namespace", s.namespace)
	case apierrors.IsForbidden(err):
		return s.connection.Denied(err)
	case apierrors.IsUnexpectedServerError(err) && (apierrors.IsNotFound(err) || apierrors.IsBadRequest(err)), errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%s does not answer as a Kubernetes API server; check the server in the kubeconfig, and its https://", s.server)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("namespace %q does not exist; create it, or choose another with --namespace", s.namespace)
	case untrusted:
		return fmt.Errorf("%w; check the certificate authority and the server's name in the kubeconfig", err)
	case aboutCredentials(err):
		return fmt.Errorf("the credentials were not accepted (%w); log in again, or check the kubeconfig's user", err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return fmt.Errorf("%w; check the Lease and the cluster's admission rules", err)
	}
	return nil
}

// serviceAccount finds the caller in the server's refusal.
var serviceAccount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`User "system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)"`)
})

// Denied words a refusal, with the remedy.
func (c *Connection) Denied(err error) error {
	var account string
	if match := serviceAccount().FindStringSubmatch(err.Error()); match != nil {
		if account = match[2]; match[1] != c.cluster.Namespace {
			account = match[1] + ":" + account
		}
	}
	return fmt.Errorf("%w (%w); %s", lock.ErrDenied, err, c.cluster.remedy(c.cluster.Namespace, account))
}

func aboutCredentials(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || apierrors.IsUnauthorized(err) {
		return true
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return strings.Contains(alert.Err.Error(), "certificate")
	}
	// client-go gives these no type.
	return strings.Contains(err.Error(), "getting credentials: ") || strings.Contains(err.Error(), "token from file")
}
