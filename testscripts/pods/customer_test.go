//go:build pods

package pods

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// routingLag is how long after its job a pod may still get requests. It allows for a busy node.
const routingLag = 8 * time.Second

// A customer asks the chart's Service all the while. It fails the test if a request reaches a pod whose job has not run lately.
type customer struct {
	*site
	mu sync.Mutex
	// servedAt is the last answer of the program's. The rest counts from the last call of after.
	servedAt       time.Time
	longest        time.Duration
	requests, late int
}

func fetch(address string) (body string, ok bool) {
	response, err := (&http.Client{Transport: browser.Transport, Timeout: 2 * time.Second}).Get("http://" + address)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err == nil && response.StatusCode == http.StatusOK
}

// atWork is the pod whose job holds the kernel's lock, if any.
func (s *site) atWork() string {
	name, _ := os.ReadFile(filepath.Join(string(s.Evidence), s.name+".held"))
	if !s.Running(s.name) {
		return ""
	}
	return strings.TrimSpace(string(name))
}

func (s *site) startCustomer() *customer {
	c, address := &customer{site: s}, s.serviceAddress()
	s.await("the Service answers", func() bool { _, ok := fetch(address + "/healthz"); return ok })
	c.servedAt = time.Now()
	var asking sync.WaitGroup
	asking.Go(func() {
		for workedAt := map[string]time.Time{}; s.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			before, sent := s.atWork(), time.Now()
			answer, reached := fetch(address + ":81")
			pod, after := strings.TrimPrefix(answer, "leading "), s.atWork()
			workedAt[before], workedAt[after] = sent, sent
			if reached && sent.Sub(workedAt[pod]) > routingLag {
				s.Errorf("a request was sent to the standby %s, while %q was at work", pod, after)
				return
			}
			_, served := fetch(address + "/healthz")
			c.count(served, reached && pod != before && pod != after)
		}
	})
	s.Cleanup(asking.Wait)
	return c
}

func (c *customer) count(served, late bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if late {
		c.late++
	}
	if served {
		c.longest, c.servedAt = max(c.longest, time.Since(c.servedAt)), time.Now()
	}
}

// after waits for the next answer, and logs what the event has cost. Those are the manual's figures; no test depends on them.
func (c *customer) after(event string) {
	c.Helper()
	since := time.Now()
	c.await("the Service answers after "+event, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.servedAt.After(since) {
			return false
		}
		c.Logf("no answer for %v, and %d of %d requests reached a pod just after its job: %s", c.longest.Round(10*time.Millisecond), c.late, c.requests, event)
		c.longest, c.late, c.requests = 0, 0, 0
		return true
	})
}
