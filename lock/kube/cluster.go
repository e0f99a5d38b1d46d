// Package kube keeps Leases in a Kubernetes API server. It uses client-go's
// REST layer alone: the full clientset would more than double the binary.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl accepts it.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// Options are kubectl's flags. Empty ones are found as kubectl finds them.
type Options struct {
	Kubeconfig, Context, Namespace string
	UserAgent                      string
	// Remedy says how to get the rights that are needed. The service account is
	// NAME, NAMESPACE:NAME, or empty for another kind of user.
	Remedy func(namespace, serviceAccount string) string
}

// A Cluster is a server, credentials for it and a namespace.
type Cluster struct {
	Namespace string
	config    *rest.Config
	remedy    func(namespace, serviceAccount string) string
}

// Find loads the configuration. It makes no request.
func Find(options Options) (*Cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = options.Kubeconfig, nil, false
	overrides := &clientcmd.ConfigOverrides{CurrentContext: options.Context}
	overrides.Context.Namespace = options.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)

	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes configuration found; pass --kubeconfig, set KUBECONFIG or its current context, " +
			"mount a service account token, or use --local DIR to lock on this machine alone")
	}
	var namespace string
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, fmt.Errorf(`cannot load the Kubernetes configuration: %w; check --kubeconfig and --context with "kubectl config get-contexts"`, err)
	}

	config.UserAgent = options.UserAgent
	config.QPS = -1 // The election sets its own pace.
	config.DisableCompression = true
	if file := config.BearerTokenFile; file != "" {
		// Unlike the default, this source reads the file again after a 401.
		config.BearerToken, config.BearerTokenFile = "", ""
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}
	return &Cluster{Namespace: namespace, config: config, remedy: options.Remedy}, nil
}

// Server is the server's address, without any credentials.
func (c *Cluster) Server() string {
	address, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return "an invalid address"
	}
	return (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
}

// A Connection makes requests on sockets of its own.
type Connection struct {
	cluster *Cluster
	client  *rest.RESTClient
	dialer  *connrotation.Dialer
}

// Connect prepares a Connection. It makes no request.
func (c *Cluster) Connect() (*Connection, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return nil, err
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second}).DialContext)
	config := rest.CopyConfig(c.config)
	config.Dial = dialer.DialContext
	config.APIPath, config.GroupVersion = "/apis", &coordination.SchemeGroupVersion
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes configuration: %w; check its server, certificates and user", err)
	}
	return &Connection{cluster: c, client: client, dialer: dialer}, nil
}

// Request starts a request that is sent once: client-go's own retries outlast a Lease.
func (c *Connection) Request(verb string) *rest.Request { return c.client.Verb(verb).MaxRetries(0) }

// Do sends a request. If it times out, the sockets are closed: HTTP/2 would go
// on using a dead one for 45 seconds.
func (c *Connection) Do(ctx context.Context, request *rest.Request) rest.Result {
	result := request.Do(ctx)
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
		c.dialer.CloseAll()
	}
	return result
}
