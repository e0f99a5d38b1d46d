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

// AddressVariable carries a hook's URL to the process that fetches it, and so keeps it out of ps.
const AddressVariable = "LEADER_HOOK_URL"

func isThisHost(host string) bool {
	ip := net.ParseIP(host)
	own, _ := net.InterfaceAddrs()
	return host == "localhost" || ip.IsLoopback() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, isIP := address.(*net.IPNet)
		return isIP && network.IP.Equal(ip)
	})
}

// Fetch is the whole work of a hook that is a URL. It succeeds on a final status below 400.
func Fetch() error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, os.Getenv(AddressVariable), nil)
	if err != nil {
		return errors.New(AddressVariable + " is not an address")
	}
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment}}
	if isThisHost(request.URL.Hostname()) {
		// The job's own server rarely has a certificate for this address, and preStop checks none either.
		client.Transport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // Without the address, which may hold a secret.
	}
	if err == nil {
		// A server that drains may send its status first, and end the body when it is done.
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		if response.StatusCode < http.StatusBadRequest {
			return nil
		}
		err = fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	return fmt.Errorf("cannot fetch a hook's URL from %s: %w", request.URL.Host, err)
}
