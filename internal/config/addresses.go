package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"leaderexec/lock/feature/peering"
)

// localDirectory parses --local. It rejects values that were probably not meant as a path: they would
// create an oddly named directory, and so a lock that nobody else shares.
func localDirectory(text string) (string, error) {
	dir, err := NonEmpty(text)
	if err != nil {
		return "", err
	}
	first, _, hasSlash := strings.Cut(dir, "/")
	hasScheme := hasSlash && strings.HasSuffix(first, ":")
	switch {
	case hasScheme || endsInPort(first):
		// The rest is not shown, because it may contain a password.
		return "", fmt.Errorf("%s is an address, not a directory; "+
			"it locks on one machine only, so give a path, or use --store for PostgreSQL", Quoted(first+"..."))
	case strings.HasPrefix(dir, "~") || strings.HasPrefix(dir, "$"):
		return "", fmt.Errorf("%s has not been expanded by a shell; give the full path", Quoted(dir))
	case isBoolean(dir):
		return "", fmt.Errorf("%s is not a directory; give a path, or leave it out to use Kubernetes", Quoted(dir))
	}
	return dir, checkNotPlaceholder(dir)
}

// endsInPort reports whether text has the form HOST:PORT.
func endsInPort(text string) bool {
	_, port, _ := strings.Cut(text, ":")
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

// listenAddress parses --listen. A bare number is a port.
func listenAddress(text string) (string, error) {
	address := strings.TrimSpace(text)
	if _, err := strconv.Atoi(address); err == nil {
		address = ":" + address
	}
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return "", fmt.Errorf("%s is not an address; write it like :8080 or 127.0.0.1:8080", Quoted(text))
	}
	return address, nil
}

// An Address is the value of --advertise. Either part may be empty.
type Address struct{ Host, Port string }

// parseAddress parses HOST, HOST:PORT or :PORT.
func parseAddress(text string) (Address, error) {
	address := normalized(text)
	host, port, err := net.SplitHostPort(address)
	var valid bool
	if err == nil {
		valid = (host == "" || peering.IsHost(host)) && peering.IsPort(port)
	} else {
		// There is no port, so an IPv6 address may come with or without brackets.
		host = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]")
		valid = peering.IsHost(host)
	}
	if !valid {
		return Address{}, fmt.Errorf("%s is not an address that others can call; "+
			"write it like 10.0.0.7, host-1:8080 or [fd00::7]:8080", Quoted(text))
	}
	return Address{Host: host, Port: port}, nil
}

var (
	// bareIPv6 matches a URL with an IPv6 address and a port but no brackets. The kubelet produces that
	// from http://$(POD_IP):80, and the manifest cannot have brackets because IPv4 must have none.
	bareIPv6 = lazyRegexp(`^(\w+://)([0-9a-f]*:[0-9a-f]*:[0-9a-f:]*)(:\d+(?:/|$))`)
	// shellSyntax matches $NAME, ${name}, $(name), $?, a backquote or a space. It does not match a name
	// in lower case, such as OData's $filter.
	shellSyntax = lazyRegexp("\\$([A-Z_]{2}|[{(?])|[`\\s]")
)

// parseCheckURL parses the URL of a check or a hook. Its errors do not quote the URL, which may
// contain a password.
func parseCheckURL(text string) (*url.URL, error) {
	bracketed := bareIPv6().ReplaceAllString(strings.TrimSpace(text), "$1[$2]$3")
	address, err := url.Parse(bracketed)
	if err != nil || !isReachable(address) {
		return nil, errors.New("is not an HTTP address; " +
			"write it like http://localhost:8080/healthz, or for a check like tcp://localhost:5432 or grpc://localhost:9000")
	}
	// A password, which comes before the host, may contain any character.
	_, afterHost, _ := strings.Cut(text, address.Hostname())
	if shellSyntax().MatchString(strings.TrimSpace(afterHost)) {
		return nil, errors.New("has a variable or other shell syntax, but a URL is fetched as it is written; " +
			`use a shell line, like curl -fsS "https://example.com/$LEADER_EXIT_CODE", ` +
			"or write a literal $ as %24 and a space as %20")
	}
	return address, nil
}

// isReachable reports whether a URL has a supported scheme, a host, and a valid or default port.
func isReachable(address *url.URL) bool {
	if !slices.Contains([]string{"http", "https", "tcp", "grpc"}, address.Scheme) || address.Hostname() == "" {
		return false
	}
	if address.Port() == "" {
		return address.Scheme == "http" || address.Scheme == "https"
	}
	_, err := numberBetween(1, math.MaxUint16)(address.Port())
	return err == nil
}

// headerSeparator joins repeated headers. It is also how a variable gives several.
const headerSeparator = "\n"

// parseHeaders parses lines of "NAME: VALUE". Its errors quote nothing, because a value may be a secret.
func parseHeaders(text string) (http.Header, error) {
	headers := http.Header{}
	for line := range strings.SplitSeq(text, headerSeparator) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, hasColon := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !hasColon || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errors.New("is not an HTTP header; write it like 'Host: shop.example'")
		}
		headers.Add(name, value)
	}
	return headers, nil
}
