package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"

	"k8s.io/client-go/rest"
)

// maxRefusalSize limits how much of a 401 or 403 response is kept in memory.
const maxRefusalSize = 1 << 20

// credentialsRefused reports whether a round trip failed in a way that new credentials might fix.
func credentialsRefused(response *http.Response, err error) bool {
	if err != nil {
		return isCredentialsError(err)
	}
	return response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden
}

// startReload reloads the kubeconfig in the background, unless that is in progress already. refusal
// is the response that prompted it, or nil.
func (c *Connection) startReload(refusal *http.Response) {
	if !c.reloading.CompareAndSwap(false, true) {
		return
	}
	if refusal != nil {
		// The reload may close the socket before the caller has read why it was refused.
		bufferBody(refusal)
	}
	// This goroutine cannot be joined: the kubeconfig may be a pipe, or on a disk that hangs, and
	// reading it cannot be interrupted.
	go func() {
		defer c.reloading.Store(false)
		if err := c.reload(); err != nil {
			c.cluster.warnings.warnOnce(fmt.Sprintf("cannot take new credentials from the kubeconfig: %v", err))
		}
	}()
}

func bufferBody(response *http.Response) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize))
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
}

// reload switches to the kubeconfig's credentials if they have changed. It never switches to
// another server, where the Lease of the same name would be a different lock.
func (c *Connection) reload() error {
	current := c.session.Load().config
	loaded, err := c.cluster.options.loader().ClientConfig()
	if err != nil {
		return err
	}
	if loaded.Host != current.Host {
		return errors.New("it names another server now; restart leaderexec to use that")
	}
	if reflect.DeepEqual(credentialsOf(loaded), credentialsOf(current)) {
		return nil
	}
	if err := c.startSession(loaded); err != nil {
		return err
	}
	c.dialer.CloseAll() // Open sockets are still authenticated with the old certificate.
	return nil
}

func credentialsOf(c *rest.Config) rest.Config {
	return rest.Config{
		Username:        c.Username,
		Password:        c.Password,
		BearerToken:     c.BearerToken,
		BearerTokenFile: c.BearerTokenFile,
		Impersonate:     c.Impersonate,
		AuthProvider:    c.AuthProvider,
		ExecProvider:    c.ExecProvider,
		TLSClientConfig: c.TLSClientConfig,
	}
}
