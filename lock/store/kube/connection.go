package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"sync/atomic"

	coordination "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"
)

// A Connection makes requests on sockets of its own.
type Connection struct {
	cluster *Cluster
	client  *rest.RESTClient
	dialer  *connrotation.Dialer
	// session is replaced when the kubeconfig turns out to have new credentials.
	session   atomic.Pointer[session]
	reloading atomic.Bool
	// silent is set from a timeout until the next answer.
	silent atomic.Bool
	// own is the local end of the last socket.
	own atomic.Pointer[net.TCPAddr]
}

// A session is one reading of the kubeconfig.
type session struct {
	config    *rest.Config
	transport http.RoundTripper
	login     *login // Nil unless a plugin gives the credentials.
}

// Connect prepares a Connection. It makes no request.
func (c *Cluster) Connect() (*Connection, error) {
	scheme := runtime.NewScheme()
	if err := coordination.AddToScheme(scheme); err != nil {
		return nil, err
	}
	connection := &Connection{cluster: c}
	connection.dialer = connrotation.NewDialer(connection.dial)
	config := rest.CopyConfig(c.config)
	config.QPS = -1 // The election sets its own pace.
	config.APIPath, config.GroupVersion = "/apis", &coordination.SchemeGroupVersion
	config.ContentType = runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.WarningHandler = c.warnings
	err := connection.use(c.config)
	if err == nil {
		connection.client, err = rest.RESTClientForConfigAndClient(config, &http.Client{Transport: roundTripper(connection.roundTrip)})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the Kubernetes configuration: %w; check its server, certificates and user", err)
	}
	return connection, nil
}

// use starts a session.
func (c *Connection) use(loaded *rest.Config) (err error) {
	config := rest.CopyConfig(loaded)
	config.UserAgent, config.Dial, config.DisableCompression = c.cluster.options.UserAgent, c.dialer.DialContext, true
	config.Wrap(c.redialing)
	if file := config.BearerTokenFile; file != "" {
		// Unlike the default, this source reads the file again after a 401.
		config.BearerToken, config.BearerTokenFile = "", ""
		config.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedFileTokenSource(file)))
	}
	next := &session{config: loaded, login: newLogin(config, c.cluster.warnings)}
	settings, err := config.TransportConfig()
	if err != nil {
		return err
	}
	if next.login != nil {
		next.login.keepCertificate(settings)
	}
	next.transport, err = transport.New(settings)
	if err != nil {
		return err
	}
	if next.login != nil {
		next.login.plugin, next.transport = next.transport, next.login
	}
	c.session.Store(next)
	return nil
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (c *Connection) roundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.session.Load().transport.RoundTrip(request)
	refused := err != nil && aboutCredentials(err) ||
		err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden)
	if refused && c.cluster.Context() != "" && c.reloading.CompareAndSwap(false, true) {
		if err == nil { // Reloading closes the sockets, which would hide why this was refused.
			body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
			_ = response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(body))
		}
		go c.reload() // The file may be a pipe, or on a disk that hangs.
	}
	return response, err
}

// reload takes new credentials from the kubeconfig, but never another server:
// its Lease would be another Lease.
func (c *Connection) reload() {
	defer c.reloading.Store(false)
	current := c.session.Load().config
	loaded, err := c.cluster.options.loader().ClientConfig()
	switch {
	case err != nil:
	case loaded.Host != current.Host:
		err = errors.New("it names another server now; restart leaderexec to use that")
	case !reflect.DeepEqual(credentialsOf(loaded), credentialsOf(current)):
		err = c.use(loaded)
		if err == nil {
			c.dialer.CloseAll() // Open connections still use the old certificate.
		}
	}
	if err != nil {
		c.cluster.warnings.once(fmt.Sprintf("cannot take new credentials from the kubeconfig: %v", err))
	}
}

func credentialsOf(c *rest.Config) rest.Config {
	return rest.Config{
		Username: c.Username, Password: c.Password, BearerToken: c.BearerToken, BearerTokenFile: c.BearerTokenFile,
		Impersonate: c.Impersonate, AuthProvider: c.AuthProvider, ExecProvider: c.ExecProvider, TLSClientConfig: c.TLSClientConfig,
	}
}

// Request starts a request that is sent once: client-go's own retries outlast a Lease.
func (c *Connection) Request(verb string) *rest.Request { return c.client.Verb(verb).MaxRetries(0) }
