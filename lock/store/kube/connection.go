package kube

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// A Connection sends requests to the API server. It shares its sockets with no other Connection.
type Connection struct {
	cluster *Cluster
	client  *rest.RESTClient
	// dialer tracks the open sockets, so that all of them can be closed.
	dialer *connrotation.Dialer
	// session is replaced when the kubeconfig turns out to have new credentials.
	session   atomic.Pointer[session]
	reloading atomic.Bool
	// serverSilent is set from a timeout on a silent socket until the next response.
	serverSilent atomic.Bool
	// localAddress is this end of the latest socket.
	localAddress atomic.Pointer[net.TCPAddr]
}

// A session is an HTTP transport with the credentials from one reading of the kubeconfig.
type session struct {
	config    *rest.Config
	transport http.RoundTripper
	// login is nil unless a plugin supplies the credentials.
	login *login
}

// Connect prepares a Connection. It makes no request.
func (c *Cluster) Connect() (*Connection, error) {
	config, err := c.leaseClientConfig()
	if err != nil {
		return nil, err
	}
	connection := &Connection{cluster: c}
	connection.dialer = connrotation.NewDialer(connection.dial)
	if err := connection.startSession(c.config); err != nil {
		return nil, explainUnusableConfig(err)
	}
	httpClient := &http.Client{Transport: roundTripperFunc(connection.roundTrip)}
	connection.client, err = rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, explainUnusableConfig(err)
	}
	return connection, nil
}

func explainUnusableConfig(err error) error {
	return fmt.Errorf("cannot use the Kubernetes configuration: %w; check its server, certificates and user", err)
}

// leaseClientConfig returns the configuration for a REST client that knows only Leases.
func (c *Cluster) leaseClientConfig() (*rest.Config, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.config)
	config.QPS = -1 // No rate limit: the election paces its own requests.
	config.APIPath = "/apis"
	config.GroupVersion = &coordination.SchemeGroupVersion
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = c.warnings
	return config, nil
}

// startSession makes later requests use the credentials in loaded.
func (c *Connection) startSession(loaded *rest.Config) error {
	config := rest.CopyConfig(loaded)
	config.UserAgent = c.cluster.options.UserAgent
	config.Dial = c.dialer.DialContext
	config.DisableCompression = true
	config.Wrap(c.withRedial)
	if file := config.BearerTokenFile; file != "" {
		// Unlike client-go's default, this token source reads the file again after a 401.
		config.BearerToken = ""
		config.BearerTokenFile = ""
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}

	next := &session{config: loaded, login: newLogin(config, c.cluster.warnings)}
	var err error
	if next.login != nil {
		next.transport, err = next.login.buildTransport(config)
	} else {
		next.transport, err = rest.TransportFor(config)
	}
	if err != nil {
		return err
	}
	c.session.Store(next)
	return nil
}

// currentLogin returns nil unless a plugin supplies the credentials.
func (c *Connection) currentLogin() *login { return c.session.Load().login }

// Request starts building a request that is sent only once, because client-go's own retries can
// take longer than a Lease lasts.
func (c *Connection) Request(method string) *rest.Request {
	return c.client.Verb(method).MaxRetries(0)
}

// roundTrip sends a request through the current session.
func (c *Connection) roundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.session.Load().transport.RoundTrip(request)
	if c.cluster.usesKubeconfig() && credentialsRefused(response, err) {
		c.startReload(response)
	}
	return response, err
}

type roundTripperFunc func(*http.Request) (*http.Response, error)

func (f roundTripperFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
