package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/tree"
)

// A Hook is words to run, or else an address to fetch.
type Hook struct {
	Words   []string
	Address *url.URL
}

// meantAsJSON tells the start of an array from the shell's "[ -e file ]" and "[[".
var meantAsJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[([^\s\[]|\s*["'][^"']*["']\s*,)`) })

// parseHook reads a JSON array of strings as words, an HTTP address as that, and anything
// else as a script for sh. Its errors quote nothing, since a hook may hold a password.
func parseHook(text string) (Hook, error) {
	line, err := script(text)
	if err != nil {
		return Hook{}, err
	}
	if word := folded(line); strings.HasPrefix(word, "http://") || strings.HasPrefix(word, "https://") {
		address, err := checkURL(line)
		return Hook{Address: address}, err
	}
	var words []string
	isArray := strings.HasPrefix(line, "[") && json.Unmarshal([]byte(line), &words) == nil
	switch {
	case !isArray && strings.HasPrefix(line, "[") && meantAsJSON().MatchString(line):
		return Hook{}, errors.New(`starts like a JSON array of strings, but is none; check its double quotes, commas and brackets, as in ["notify", "--up"]`)
	case !isArray:
		return Hook{Words: []string{"sh", "-c", line}}, nil
	case len(words) == 0 || words[0] == "" || strings.Contains(strings.Join(words, ""), "\x00"):
		return Hook{}, errors.New(`names no program, or has a NUL; write it like ["notify", "--up"]`)
	}
	return Hook{Words: words}, nil
}

// script reads text for sh.
func script(text string) (string, error) {
	text, err := Trimmed(text)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

func checkURL(text string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(text))
	if err == nil && (address.Port() != "" || address.Scheme == "tcp") {
		_, err = number(1, math.MaxUint16)(address.Port())
	}
	if err != nil || !slices.Contains([]string{"http", "https", "tcp"}, address.Scheme) || address.Hostname() == "" {
		// It is not quoted, as it may hold a password.
		return nil, errors.New("is not an HTTP address; write it like http://localhost:8080/healthz, or for a check like tcp://localhost:5432")
	}
	return address, nil
}

// lookUpHook fails with 125, since it is not COMMAND that is missing.
func (call *invocation) lookUpHook(name string, h Hook) (supervisor.Program, error) {
	if h.Address != nil {
		return call.fetcher(h.Address), nil
	}
	program, err := lookUp(h.Words)
	if exit, ok := errors.AsType[exitError](err); ok {
		if h.Words[0] == "sh" {
			exit.cause = errors.New(`"sh" not found; where there is no shell, give a URL or a JSON array of words, like ["notify", "--up"]`)
		}
		return program, fmt.Errorf("%s: %w", call.given[name].name, exit.cause)
	}
	return program, err
}

// A hook that is an address runs this binary under another name, and so has
// the time limit and the promise of any other. The address is kept out of ps.
const (
	fetcherName     = "leader-fetch"
	addressVariable = "LEADER_HOOK_URL"
)

func (call *invocation) fetcher(address *url.URL) supervisor.Program {
	return supervisor.Program{
		Path: tree.Self(), Args: []string{fetcherName, "--log-format=" + string(call.LogFormat)}, Env: []string{addressVariable + "=" + address.String()},
	}
}

// runFetch succeeds on a final status below 400.
func runFetch(*invocation) error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, os.Getenv(addressVariable), nil)
	if err != nil {
		return errors.New(addressVariable + " is not an address")
	}
	// The job's own server rarely has a certificate for localhost, and preStop checks none either.
	local := request.URL.Hostname() == "localhost" || net.ParseIP(request.URL.Hostname()).IsLoopback()
	client := http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{InsecureSkipVerify: local}},
	}
	if local {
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
	return exitError{1, fmt.Errorf("cannot fetch a hook's URL from %s: %w", request.URL.Host, err)}
}
