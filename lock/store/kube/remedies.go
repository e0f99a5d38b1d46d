package kube

import (
	"errors"
	"fmt"
	"regexp"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"leaderexec/lock/lease"
)

// A diagnosis says what the user can do about an error.
type diagnosis struct {
	// explained gives the cause and the remedy. It is nil for an error that may just be the network's.
	explained error
	// temporary is set if waiting may be enough.
	temporary bool
}

func permanent(explained error) diagnosis { return diagnosis{explained: explained} }
func temporary(explained error) diagnosis { return diagnosis{explained: explained, temporary: true} }

// diagnose finds the remedy for an error. The cases overlap, and the more specific ones come first.
func (c *Connection) diagnose(err error) diagnosis {
	if failure, ok := errors.AsType[loginError](err); ok {
		return diagnosis{explained: failure, temporary: failure.temporary}
	}
	namespace := c.cluster.Namespace
	switch {
	case apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return permanent(fmt.Errorf("namespace %q is being deleted; choose another with --namespace", namespace))
	case hasText(err, textWebhookFailed):
		return temporary(fmt.Errorf("%w; have that webhook fixed, or Leases exempted from it", err))
	case apierrors.IsForbidden(err):
		return permanent(c.Denied(err))
	case hasText(err, textProxyUnreachable):
		return temporary(c.explainProxy(err))
	case c.cluster.proxy() != "" && isRefusedTunnel(err):
		return permanent(c.explainProxy(err))
	case isAdmissionError(err):
		return permanent(explainAdmission(err))
	case isWrongServer(err):
		return permanent(fmt.Errorf("%s does not answer as a Kubernetes API server; "+
			"check the server in the kubeconfig, and its https://", c.cluster.Server()))
	case apierrors.IsNotFound(err):
		return permanent(fmt.Errorf("namespace %q does not exist; "+
			"create it, or choose another with --namespace", namespace))
	case isUntrustedServer(err):
		return permanent(fmt.Errorf("%w; check the certificate authority and the server's name in the kubeconfig", err))
	case isCredentialsError(err):
		return permanent(c.explainCredentials(err))
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err):
		return permanent(fmt.Errorf("%w; check the Lease and the cluster's admission rules", err))
	default:
		return diagnosis{temporary: true}
	}
}

func (c *Connection) explainCredentials(err error) error {
	remedy := "log in again, or check the kubeconfig's user"
	if l := c.currentLogin(); l != nil {
		remedy = "they come from " + l.name + "; " + remedy
	} else if !c.cluster.usesKubeconfig() {
		remedy = "this pod's token is revoked or out of date, " +
			"as when the pod or its service account has been deleted; replace the pod"
	}
	return fmt.Errorf("the credentials were not accepted (%w); %s", err, remedy)
}

func (c *Connection) explainProxy(err error) error {
	return fmt.Errorf("the proxy %s does not forward the request (%w); check HTTPS_PROXY, NO_PROXY and the "+
		"kubeconfig's proxy-url", c.cluster.proxy(), err)
}

func explainAdmission(err error) error {
	return fmt.Errorf("%w; meet that admission rule, or have this object exempted from it", err)
}

// Denied wraps a 403 in [lease.ErrDenied], and adds a remedy that depends on what refused the
// request: admission control, a quota, a proxy or RBAC.
func (c *Connection) Denied(err error) error {
	denied := fmt.Errorf("%w (%w)", lease.ErrDenied, err)
	namespace := c.cluster.Namespace
	switch {
	case isAdmissionError(err):
		return explainAdmission(denied)
	case hasText(err, textQuotaExceeded, textQuotaUnknown):
		return fmt.Errorf("%w; raise the ResourceQuota of namespace %q, "+
			"or delete what is no longer used", denied, namespace)
	case apierrors.IsUnexpectedServerError(err):
		return fmt.Errorf("%w; that is not the API server's own answer, "+
			"so check the proxy or gateway in front of it", denied)
	case hasText(err, textAnonymousUser):
		return fmt.Errorf("%w; no credentials reached the server, so check the kubeconfig's user", denied)
	default:
		remedy := c.cluster.options.Remedy(namespace, deniedServiceAccount(err, namespace))
		return fmt.Errorf("%w; %s", denied, remedy)
	}
}

// serviceAccountPattern finds the caller in a 403, which names it only in its message.
var serviceAccountPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`User "system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)"`)
})

// deniedServiceAccount returns the service account that a 403 names, in the form that
// [Options.Remedy] takes.
func deniedServiceAccount(err error, leaseNamespace string) string {
	match := serviceAccountPattern().FindStringSubmatch(err.Error())
	if match == nil {
		return ""
	}
	namespace, name := match[1], match[2]
	if namespace == leaseNamespace {
		return name
	}
	return namespace + ":" + name
}
