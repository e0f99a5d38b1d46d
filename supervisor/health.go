package supervisor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	// eagerInterval applies until the first success, so that a new leader is ready soon.
	eagerInterval = 250 * time.Millisecond
	// keptOutput is how much of a failed check's output is logged.
	keptOutput = 200
)

// A Check returns why the job is not healthy, within the limit.
type Check func(ctx context.Context, t *Term, limit time.Duration) error

// Health ends a term whose job lives on without working.
type Health struct {
	Checks                []Check
	Interval, StartPeriod time.Duration
	Retries               int
}

// Before marks the term unhealthy until the first success. A warm job has had that.
func (Health) Before(t *Term) Reason {
	t.setHealthy(false)
	return ""
}

// During checks until Retries checks in a row have failed.
func (h Health) During(ctx context.Context, t *Term) Reason {
	if !await(ctx, t.launched) {
		return ""
	}
	began, passed, failures := time.Now(), false, 0
	for first := true; ; first = false {
		checked := time.Now()
		err := h.check(ctx, t)
		if ctx.Err() != nil {
			return ""
		}
		t.setHealthy(err == nil)
		starting := !passed && checked.Sub(began) < h.StartPeriod
		switch {
		case err == nil:
			passed, failures = true, 0
		case starting && first && t.plan.Warm != nil:
			t.Log.Info().Msgf("the job may lead once it is healthy, for which it has %v; so far: %v", h.StartPeriod, err)
		case starting || t.isDraining(): // A job that drains may well close its port first.
			t.Log.Debug().Msgf("health check failed, which does not count yet: %v", err)
		case failures+1 >= h.Retries:
			outcome := "the term ends"
			if t.plan.Warm != nil {
				outcome = "the job is stopped"
			}
			t.Log.Error().Msgf("health check failed (%d of %d), so %s: %v", h.Retries, h.Retries, outcome, err)
			return Unhealthy
		default:
			failures++
			t.Log.Warn().Msgf("health check failed (%d of %d): %v", failures, h.Retries, err)
		}
		interval := h.Interval
		if !passed && starting {
			interval = min(interval/2, eagerInterval)
		}
		select {
		case <-time.After(time.Until(checked.Add(interval))):
		case <-ctx.Done():
			return ""
		}
	}
}

func (h Health) check(ctx context.Context, t *Term) error {
	for _, check := range h.Checks {
		if err := check(ctx, t, h.Interval); err != nil {
			return err
		}
	}
	return nil
}

// CommandCheck passes if the program exits 0.
func CommandCheck(program Program) Check {
	return func(ctx context.Context, t *Term, limit time.Duration) error {
		reader, writer, err := os.Pipe()
		if err != nil {
			return err
		}
		defer reader.Close()
		output := make(chan []byte, 1)
		go func() {
			head, _ := io.ReadAll(io.LimitReader(reader, keptOutput))
			output <- head
			_, _ = io.Copy(io.Discard, reader)
		}()
		err = t.plan.runBeside(ctx, sideRun{program: program, env: t.variables(), output: writer, limit: limit, within: t.lease})
		_ = writer.Close()
		if err == nil || ctx.Err() != nil {
			return err
		}
		// A process that the check passed the pipe to may keep it open.
		_ = reader.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
		if head := strings.Join(strings.Fields(string(<-output)), " "); head != "" {
			return fmt.Errorf("%w: %s", err, head)
		}
		return err
	}
}

// URLCheck passes on a status from 200 to 399. Like the kubelet's probes it uses
// no proxy and accepts any certificate: it asks about a process, and trusts it with nothing.
func URLCheck(address *url.URL) Check {
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, _ *Term, limit time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return failure.Err // Without the URL, which may hold a secret.
		} else if err != nil {
			return err
		}
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}
}
