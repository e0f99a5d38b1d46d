package testscripts

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
)

// Requests to a candidate's --listen address.

const listening = " --listen=127.0.0.1:0"

func (c *candidate) address() string {
	c.awaitLog("listen=")
	return regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(c.log())[1]
}

func (c *candidate) get(route string) (int, string) {
	client := http.Client{Timeout: waitTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + c.address() + route)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func (c *candidate) awaitStatus(route string, want int, parts ...string) {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s of %s gives %d %q", route, c.name, want, parts), func() bool {
		status, body := c.get(route)
		return status == want && containsAll(body, parts)
	})
}

func (c *candidate) awaitMetric(line string) {
	c.scene.Helper()
	c.awaitStatus("/metrics", http.StatusOK, "\nleaderexec_"+line+"\n")
}
