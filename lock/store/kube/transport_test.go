package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The tests that sleep here do so on synctest's clock, and take no real time.

func put(t *testing.T, transport http.RoundTripper) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "/", strings.NewReader("body"))
	if err != nil {
		t.Fatal(err)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
}

// fakePlugin imitates client-go's transport. It adds a cached token to a request that has none, and
// moves on to the next token after a 401.
type fakePlugin struct {
	next  http.RoundTripper
	token int
	delay time.Duration
}

func (p *fakePlugin) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Header.Get("Authorization") != "" {
		return p.next.RoundTrip(request)
	}
	time.Sleep(p.delay)
	request.Header.Set("Authorization", fmt.Sprint("token", p.token))
	response, err := p.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		p.token++
	}
	return response, err
}

func TestLogin(t *testing.T) {
	for name, tt := range map[string]struct {
		refused     string
		newToken    bool
		pluginDelay time.Duration
		want        []string
	}{
		"a cached token":  {want: []string{"token0 body"}},
		"a new token":     {newToken: true, want: []string{"token1 body"}},
		"a slow plugin":   {newToken: true, pluginDelay: time.Minute, want: []string{"token0 body"}},
		"a refused token": {refused: "token0", want: []string{"token0 body", "token1 body"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var received []string
			server := roundTripperFunc(func(request *http.Request) (*http.Response, error) {
				token := request.Header.Get("Authorization")
				body, _ := io.ReadAll(request.Body)
				received = append(received, token+" "+string(body))
				if token == tt.refused {
					return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, nil
				}
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			})
			plugin := &fakePlugin{next: interceptProbes(server)}
			l := &login{clientGo: plugin, warnings: new(warnings)}
			if _, err := l.authorization(t.Context()); err != nil {
				t.Fatal(err)
			}

			plugin.delay = tt.pluginDelay
			if tt.newToken {
				plugin.token++
			}
			put(t, l)
			if !slices.Equal(received, tt.want) {
				t.Errorf("%s: the server received %q, want %q", name, received, tt.want)
			}
			time.Sleep(tt.pluginDelay) // Let the refresh end.
		})
	}
}

func TestRedialUntilTheServerAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bodies []string
		answersThirdDial := roundTripperFunc(func(request *http.Request) (*http.Response, error) {
			body, _ := io.ReadAll(request.Body)
			bodies = append(bodies, string(body))
			if len(bodies) < 3 {
				<-request.Context().Done()
				return nil, context.Canceled
			}
			return &http.Response{Body: http.NoBody}, nil
		})
		c := new(Connection)
		c.serverSilent.Store(true)
		put(t, c.withRedial(answersThirdDial))
		if !slices.Equal(bodies, []string{"body", "body", "body"}) || c.serverSilent.Load() {
			t.Errorf("sent %q, and serverSilent is %t", bodies, c.serverSilent.Load())
		}
	})
}

func TestSilenceLimit(t *testing.T) {
	for _, tt := range []struct {
		waited         time.Duration
		abandonedEarly bool
		want           time.Duration
	}{
		{time.Second, false, 500 * time.Millisecond},
		{time.Second, true, time.Second},
		{4 * time.Second, true, 2 * time.Second},
	} {
		if got := silenceLimit(tt.waited, tt.abandonedEarly); got != tt.want {
			t.Errorf("silenceLimit(%v, %t) = %v, want %v", tt.waited, tt.abandonedEarly, got, tt.want)
		}
	}
}

func TestWarningsAreDistinctAndLimited(t *testing.T) {
	var got []string
	w := warnings{warn: func(text string) { got = append(got, text) }}
	for i := range 4 * maxWarnings {
		w.warnOnce(fmt.Sprint(i / 2))
	}
	if len(got) != maxWarnings || got[0] == got[1] {
		t.Errorf("got %q", got)
	}
}
