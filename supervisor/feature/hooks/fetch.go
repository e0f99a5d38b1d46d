package hooks

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
)

// AddressVariable passes a hook's URL to the process that fetches it. An argument would show in ps.
const AddressVariable = "LEADER_HOOK_URL"

// Fetch is the main function of a hook that is a URL. It requests the URL in AddressVariable, and
// succeeds if the final status is below 400.
func Fetch() error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, os.Getenv(AddressVariable), nil)
	if err != nil {
		return errors.New(AddressVariable + " is not an address")
	}
	if err := send(request); err != nil {
		return fmt.Errorf("cannot fetch a hook's URL from %s: %w", request.URL.Host, err)
	}
	return nil
}

func send(request *http.Request) error {
	response, err := clientFor(request.URL.Hostname()).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // Leave out the URL, which may contain a secret.
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A server that drains may send its status first, and end the body when it has finished.
	_, _ = io.Copy(io.Discard, response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	return nil
}

func clientFor(host string) *http.Client {
	if !isThisHost(host) {
		return &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}
	}
	// The job's own server rarely has a certificate for this address, and a pod's preStop hook does not
	// check one either. Redirects are not followed, since they could lead to another host.
	return &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func isThisHost(host string) bool {
	ip := net.ParseIP(host)
	if host == "localhost" || ip.IsLoopback() {
		return true
	}
	ownAddresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(ownAddresses, func(address net.Addr) bool {
		network, isIP := address.(*net.IPNet)
		return isIP && network.IP.Equal(ip)
	})
}
