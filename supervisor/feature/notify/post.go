package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"leaderexec/supervisor"
)

const (
	// requestTimeout leaves time to try again after a request that hangs.
	requestTimeout = 10 * time.Second
	// The delay between tries doubles from the first to the second of these.
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 4 * time.Second
)

// post sends text to a URL, and tries again until the deadline. Its error does not contain the URL.
func post(ctx context.Context, address *url.URL, text string, deadline time.Time) error {
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, fmt.Errorf("gave up after %v", DeliveryTime))
	defer cancel()
	lastErr := errors.New("no answer")
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := postOnce(ctx, address, text)
		if err == nil {
			return nil
		}
		if ctx.Err() == nil {
			lastErr = err
		}
		if !supervisor.Sleep(ctx, backoff) {
			return fmt.Errorf("%w (%w); check the URL and its server", lastErr, context.Cause(ctx))
		}
	}
}

func postOnce(ctx context.Context, address *url.URL, text string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(text))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "text/plain; charset=utf-8")
	request.Header.Set("User-Agent", "leaderexec")

	client := http.Client{
		Timeout:       requestTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: keepPosting,
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // Leave out the URL, which is a secret.
	}
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices && response.StatusCode != http.StatusSeeOther {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	return nil
}

// keepPosting repeats the POST after a redirect, which net/http would turn into a GET without the text.
// Only status 303 means that the server has already taken it.
func keepPosting(next *http.Request, earlier []*http.Request) (err error) {
	const maxRedirects = 10
	switch {
	case next.Response.StatusCode == http.StatusSeeOther:
		return http.ErrUseLastResponse
	case len(earlier) >= maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	}
	first := earlier[0]
	next.Method = first.Method
	next.ContentLength = first.ContentLength
	next.Header.Set("Content-Type", first.Header.Get("Content-Type"))
	next.Header.Del("Referer") // It has the URL's secret.
	next.Body, err = first.GetBody()
	return err
}
