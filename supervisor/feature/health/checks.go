package health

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
	"strings"
	"time"

	"leaderexec/supervisor"
)

// keptOutput is how much of a failed check's output is logged.
const keptOutput = 200

// A Check returns why the job is not well, within the limit.
type Check func(ctx context.Context, t *supervisor.Term, limit time.Duration) error

// Checks pass if each does.
type Checks []Check

func (all Checks) run(ctx context.Context, t *supervisor.Term, limit time.Duration) error {
	for _, check := range all {
		if err := check(ctx, t, limit); err != nil {
			return err
		}
	}
	return nil
}

// CommandCheck passes if the program exits 0.
func CommandCheck(program supervisor.Program) Check {
	return func(ctx context.Context, t *supervisor.Term, limit time.Duration) error {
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
		err = t.Plan.RunBeside(ctx, supervisor.Beside{Program: program, Env: t.Environment(), Output: writer, Limit: limit, Within: t})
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

// URLCheck passes on a status from 200 to 399, or for tcp on a connection. Like the kubelet's probes it uses
// no proxy and accepts any certificate: it asks about a process, and trusts it with nothing.
func URLCheck(address *url.URL) Check {
	if address.Scheme == "tcp" {
		return portCheck(address.Host)
	}
	client := &http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, _ *supervisor.Term, limit time.Duration) error {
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

func portCheck(address string) Check {
	return func(ctx context.Context, _ *supervisor.Term, limit time.Duration) error {
		connection, err := (&net.Dialer{Timeout: limit}).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = connection.Close()
		}
		return err
	}
}
