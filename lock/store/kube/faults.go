package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"leaderexec/lock/lease"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// classify notes a success, or words a failure. A fault is incurable only if such
// a request has never worked: otherwise it is a rotation or a restart.
func (s *Store) classify(v verb, name string, err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.worked[access{v, name}] = true
		return nil
	}
	what := fmt.Sprintf("cannot %s Lease %q", v, s.namespace+"/"+name)
	if s.namespace == "" {
		what = fmt.Sprintf("cannot %s the Leases of all namespaces", v)
	} else if name == "" {
		what = fmt.Sprintf("cannot %s the Leases of namespace %q", v, s.namespace)
	}
	curable, explained := s.connection.explain(err)
	if explained == nil {
		err = fmt.Errorf("%s: %w", what, err)
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			return lease.ThrottledError{Err: err, Pause: time.Duration(seconds) * time.Second}
		}
		return err
	}
	workedBefore := s.worked[access{v, name}] || aboutCredentials(err) && len(s.worked) > 0
	if err = lease.Refused(fmt.Errorf("%s: %w", what, explained)); workedBefore || curable {
		return err
	}
	return lease.IncurableError{Err: err}
}

// explain reports whether waiting may cure a fault, and returns its cause and
// remedy, or nil if it may be just the network.
func (c *Connection) explain(err error) (curable bool, explained error) {
	namespace := c.cluster.Namespace
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if failure, ok := errors.AsType[loginError](err); ok {
		return failure.passing, failure
	}
	switch text := err.Error(); {
	case apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return false, fmt.Errorf("namespace %q is being deleted; choose another with --namespace", namespace)
	case strings.Contains(text, "failed calling webhook"):
		return true, fmt.Errorf("%w; have that webhook mended, or Leases exempted from it", err)
	case apierrors.IsForbidden(err):
		return false, c.Denied(err)
	case strings.Contains(text, "proxyconnect "):
		return true, c.proxyFault(err)
	case c.proxy() != "" && (strings.HasSuffix(text, ": Forbidden") || strings.HasSuffix(text, ": Proxy Authentication Required")):
		return false, c.proxyFault(err) // net/http keeps only the text of a refused CONNECT.
	case byAdmission(err):
		return false, admissionFault(err)
	case apierrors.IsUnexpectedServerError(err) && (apierrors.IsNotFound(err) || apierrors.IsBadRequest(err)), errors.Is(err, http.ErrSchemeMismatch):
		return false, fmt.Errorf("%s does not answer as a Kubernetes API server; check the server in the kubeconfig, and its https://", c.cluster.Server())
	case apierrors.IsNotFound(err):
		return false, fmt.Errorf("namespace %q does not exist; create it, or choose another with --namespace", namespace)
	case untrusted:
		return false, fmt.Errorf("%w; check the certificate authority and the server's name in the kubeconfig", err)
	case aboutCredentials(err):
		return false, c.credentialsFault(err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return false, fmt.Errorf("%w; check the Lease and the cluster's admission rules", err)
	}
	return true, nil
}

func (c *Connection) credentialsFault(err error) error {
	remedy := "log in again, or check the kubeconfig's user"
	if l := c.session.Load().login; l != nil {
		remedy = "they come from " + l.name + "; " + remedy
	} else if c.cluster.Context() == "" {
		remedy = "this pod's token is revoked or out of date, as when the pod or its service account has been deleted; replace the pod"
	}
	return fmt.Errorf("the credentials were not accepted (%w); %s", err, remedy)
}

// proxy is the address of the proxy in use, without its credentials, or empty.
func (c *Connection) proxy() string {
	choose := c.cluster.config.Proxy
	if choose == nil {
		choose = http.ProxyFromEnvironment
	}
	server, err := url.Parse(c.cluster.Server())
	if err != nil {
		return ""
	}
	if proxy, err := choose(&http.Request{URL: server}); err == nil && proxy != nil {
		return proxy.Host
	}
	return ""
}

func (c *Connection) proxyFault(err error) error {
	return fmt.Errorf("the proxy %s does not pass it on (%w); check HTTPS_PROXY, NO_PROXY and the kubeconfig's proxy-url", c.proxy(), err)
}

// The server gives these causes no type.
func byAdmission(err error) bool {
	return strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "AdmissionPolicy")
}

func admissionFault(err error) error {
	return fmt.Errorf("%w; meet that admission rule, or have this object exempted from it", err)
}

// serviceAccount finds the caller in the server's refusal.
var serviceAccount = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`User "system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)"`)
})

// Denied words a 403, with the remedy that fits whoever gave it.
func (c *Connection) Denied(err error) error {
	denied := fmt.Errorf("%w (%w)", lease.ErrDenied, err)
	switch text := err.Error(); {
	case byAdmission(err):
		return admissionFault(denied)
	case strings.Contains(text, "exceeded quota"), strings.Contains(text, "for quota: "):
		return fmt.Errorf("%w; raise the ResourceQuota of namespace %q, or delete what is no longer used", denied, c.cluster.Namespace)
	case apierrors.IsUnexpectedServerError(err):
		return fmt.Errorf("%w; that is not the API server's own answer, so check the proxy or gateway in front of it", denied)
	case strings.Contains(text, `User "system:anonymous"`):
		return fmt.Errorf("%w; no credentials reached the server, so check the kubeconfig's user", denied)
	}
	var account string
	if match := serviceAccount().FindStringSubmatch(err.Error()); match != nil {
		account = match[2]
		if match[1] != c.cluster.Namespace {
			account = match[1] + ":" + account
		}
	}
	return fmt.Errorf("%w; %s", denied, c.cluster.options.Remedy(c.cluster.Namespace, account))
}

func aboutCredentials(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if _, byPlugin := errors.AsType[loginError](err); byPlugin || untrusted || apierrors.IsUnauthorized(err) {
		return true
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return strings.Contains(alert.Err.Error(), "certificate")
	}
	// client-go gives these no type.
	return strings.Contains(err.Error(), "getting credentials: ") || strings.Contains(err.Error(), "token from file")
}
