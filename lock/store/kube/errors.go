package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/lock/lease"
)

// A verb is a kind of request, as RBAC names it.
type verb string

const (
	verbGet    verb = "get"
	verbUpdate verb = "update"
	verbWatch  verb = "watch"
	verbList   verb = "list"
	verbDelete verb = "delete"
)

// A permission is a verb on one Lease, or on all if the name is empty, as a Role grants it.
type permission struct {
	verb verb
	name string
}

// recordAllowed remembers that the server has allowed a request.
func (s *Store) recordAllowed(v verb, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.allowed[permission{verb: v, name: name}] = true
}

// classify converts the failure of a request to the error that [lease.Store] specifies.
func (s *Store) classify(v verb, name string, err error) error {
	what := s.describeFailure(v, name)
	problem := s.connection.diagnose(err)
	if problem.explained == nil {
		err = fmt.Errorf("%s: %w", what, err)
		if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
			return lease.ThrottledError{Err: err, Delay: time.Duration(seconds) * time.Second}
		}
		return err
	}
	refusal := lease.Refused(fmt.Errorf("%s: %w", what, problem.explained))
	if problem.temporary || s.workedBefore(v, name, err) {
		return refusal
	}
	return lease.IncurableError{Err: refusal}
}

// workedBefore reports whether the step that failed with err has ever succeeded. If so, the failure
// is not incurable: it may come from a rotation of credentials or a restart of the server.
func (s *Store) workedBefore(v verb, name string, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allowed[permission{verb: v, name: name}] {
		return true
	}
	return isCredentialsError(err) && len(s.allowed) > 0
}

func (s *Store) describeFailure(v verb, name string) string {
	switch {
	case s.namespace == "":
		return fmt.Sprintf("cannot %s the Leases of all namespaces", v)
	case name == "":
		return fmt.Sprintf("cannot %s the Leases of namespace %q", v, s.namespace)
	default:
		return fmt.Sprintf("cannot %s Lease %q", v, s.namespace+"/"+name)
	}
}

// isLostRace recognises a failed compare-and-swap. If a Lease has been created meanwhile, the
// server rejects a PUT without a version as invalid, rather than as a conflict.
func isLostRace(err error) bool {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return true
	}
	cause, ok := apierrors.StatusCause(err, meta.CauseTypeFieldValueInvalid)
	return ok && cause.Field == "metadata.resourceVersion"
}

// isMissingObject recognises a 404 from the API server itself. One from any other web server must
// not read as a missing, and therefore free, Lease.
func isMissingObject(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// isWrongServer recognises a response that shows that the address is not an API server's.
func isWrongServer(err error) bool {
	if errors.Is(err, http.ErrSchemeMismatch) {
		return true
	}
	return apierrors.IsUnexpectedServerError(err) && (apierrors.IsNotFound(err) || apierrors.IsBadRequest(err))
}

func isUntrustedServer(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// isCredentialsError reports whether new credentials or certificates might fix err.
func isCredentialsError(err error) bool {
	_, fromPlugin := errors.AsType[loginError](err)
	if fromPlugin || isUntrustedServer(err) || apierrors.IsUnauthorized(err) {
		return true
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok && opErr.Op == "remote error" { // A TLS alert.
		return hasText(opErr.Err, textCertificateAlert)
	}
	return hasText(err, textPluginFailed, textTokenFileFailed)
}

func isAdmissionError(err error) bool {
	return hasText(err, textAdmissionWebhook, textAdmissionPolicy)
}

// An errorText is part of the message of an error that can be recognised in no other way, because
// its source gives it neither a type nor a distinct status.
type errorText string

const (
	// From the API server.
	textWebhookFailed    errorText = "failed calling webhook"
	textAdmissionWebhook errorText = "admission webhook"
	textAdmissionPolicy  errorText = "AdmissionPolicy"
	textQuotaExceeded    errorText = "exceeded quota"
	textQuotaUnknown     errorText = "for quota: "
	textAnonymousUser    errorText = `User "system:anonymous"`
	// From client-go.
	textPluginFailed    errorText = "getting credentials: "
	textTokenFileFailed errorText = "token from file"
	// From net/http and crypto/tls.
	textProxyUnreachable errorText = "proxyconnect "
	textCertificateAlert errorText = "certificate"
)

// hasText reports whether err's message contains any of the texts.
func hasText(err error, texts ...errorText) bool {
	for _, text := range texts {
		if strings.Contains(err.Error(), string(text)) {
			return true
		}
	}
	return false
}

// isRefusedTunnel recognises a proxy's refusal of CONNECT, of which net/http keeps only the text.
func isRefusedTunnel(err error) bool {
	text := err.Error()
	return strings.HasSuffix(text, ": Forbidden") || strings.HasSuffix(text, ": Proxy Authentication Required")
}
