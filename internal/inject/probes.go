package inject

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"leaderexec/internal/documents"
)

// The kubelet's defaults.
func (p *probe) period() int  { return cmp.Or(p.PeriodSeconds, 10) }
func (p *probe) retries() int { return cmp.Or(p.FailureThreshold, 3) }

func seconds(count int) string { return strconv.Itoa(count) + "s" }

func wholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

// carryProbes moves them into leaderexec, since on a standby the kubelet's would fail.
func (in *injection) carryProbes(context.Context) error {
	c := in.container
	live, ready, startup := c.LivenessProbe, c.ReadinessProbe, c.StartupProbe
	readyField := "readinessProbe"
	repeats := func(p *probe) bool { return p != nil && reflect.DeepEqual(p.handler, startup.handler) }
	if ready == nil && startup != nil && !repeats(live) {
		ready, readyField = startup, "startupProbe" // As a health check it could end a term that the kubelet would have left alone.
	}
	if err := cmp.Or(in.carryCheck(live, "livenessProbe", "health"), in.carryCheck(ready, readyField, "ready")); err != nil {
		return err
	}
	if startup != nil && !repeats(live) && !repeats(ready) {
		in.warn("only the timing of its startupProbe is kept, so its readinessProbe must fail until the program has started")
	}
	if startup != nil && live == nil && !in.gave("health-url", "health-cmd") {
		in.warn("with a startupProbe and no livenessProbe, a program that never starts stays unready and is not restarted; give --health-url for that")
	}
	// One interval is the time limit of both checks.
	interval, start := 0, 0
	if live != nil {
		// The start period has all the time that the kubelet would give, since within it a success is noticed at once.
		interval, start = max(live.period(), live.TimeoutSeconds), live.InitialDelaySeconds+live.period()*live.retries()
	}
	if ready != nil && ready.TimeoutSeconds > cmp.Or(interval, wholeSeconds(in.asked.Health.Interval)) {
		if interval = ready.TimeoutSeconds; live != nil && !in.gave("health-interval") {
			in.warn("its livenessProbe now runs every %d s, since that is also the time limit of its readinessProbe; give --health-interval to shorten both", interval)
		}
	}
	if startup != nil {
		start += startup.InitialDelaySeconds + max(startup.period(), startup.TimeoutSeconds)*startup.retries()
	}
	if interval != 0 && interval != wholeSeconds(in.asked.Health.Interval) {
		in.choose("health-interval", seconds(interval))
	}
	if live != nil && live.retries() != in.asked.Health.Retries {
		in.choose("health-retries", strconv.Itoa(live.retries()))
	}
	// The start period is also the least time that a new revision gets to become ready.
	startMatters := live != nil || in.gave("health-url", "health-cmd") || !in.finite
	if start != 0 && start != wholeSeconds(in.asked.Health.StartPeriod) && startMatters {
		in.choose("health-start-period", seconds(start))
	}
	in.set(in.containerPath.To("startupProbe"), nil)
	return nil
}

func (in *injection) carryCheck(p *probe, field, check string) error {
	url, command := check+"-url", check+"-cmd"
	if p == nil || in.gave(url, command) {
		return nil
	}
	text, err := in.hookFor(p.handler, false)
	if err != nil {
		return fmt.Errorf("its %s %w; or give --%s or --%s in its place", field, err, url, command)
	}
	flag := url
	if p.Exec != nil {
		flag = command
	}
	in.choose(flag, text)
	in.report("its %s is now --%s%s", field, flag, map[string]string{"ready": ", which is checked every second and counts at once"}[check])
	if check == "ready" && p.Exec != nil && p.period() > 1 {
		in.warn("its %s now runs every second, not every %d; if that is too costly, give --ready-cmd or --ready-url a lighter check", field, p.period())
	}
	return nil
}

// hookFor writes a handler as a flag's value. The kubelet expands variables in a probe's words, but not in a lifecycle hook's.
func (in *injection) hookFor(h handler, escape bool) (string, error) {
	switch {
	case h.Exec != nil && searchesCommandLines(h.Exec.Command):
		return "", errors.New("searches command lines, and would find its own text in leaderexec's; write the pattern like '[c]elery'")
	case h.Exec != nil:
		words := h.Exec.Command
		if escape {
			words = literal(words...)
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(words)
		return strings.TrimSpace(text.String()), err
	case h.HTTPGet != nil && len(h.HTTPGet.HTTPHeaders) > 0:
		return "", errors.New("has httpHeaders, which leaderexec cannot send; remove them")
	case h.HTTPGet != nil:
		address, err := in.address(h.HTTPGet)
		// The kubelet takes a path literally, and leaderexec would refuse these characters as shell syntax.
		path := strings.NewReplacer("$", "%24", " ", "%20", "`", "%60").Replace(strings.TrimPrefix(h.HTTPGet.Path, "/"))
		return strings.ToLower(cmp.Or(h.HTTPGet.Scheme, "http")) + "://" + address + "/" + path, err
	case h.TCPSocket != nil:
		address, err := in.address(h.TCPSocket)
		return "tcp://" + address, err
	}
	return "", errors.New("is of a kind that leaderexec cannot run, such as grpc; make it a tcpSocket")
}

func searchesCommandLines(words []string) bool {
	return regexp.MustCompile(`\bp(grep|kill) ([^|;&\[]* )?(-[a-zA-Z]*f|--full)[^|;&\[]*($|[|;&])`).MatchString(strings.Join(words, " "))
}

// address is the pod's own, as for the kubelet: a program may listen only there, or check the Host header.
func (in *injection) address(e *endpoint) (string, error) {
	port := e.Port.IntValue()
	for _, declared := range in.container.Ports {
		if e.Port.Type == intstr.String && declared.Name == e.Port.StrVal {
			port = declared.ContainerPort
		}
	}
	if port == 0 {
		return "", fmt.Errorf("names the port %q, which the container does not have; correct that", e.Port.String())
	}
	if e.Host != "" {
		return net.JoinHostPort(e.Host, strconv.Itoa(port)), nil
	}
	return in.variable(podAddress) + ":" + strconv.Itoa(port), nil
}

// firstPort is below the ranges for node ports and for outgoing connections, and no common program has it.
const firstPort = 29090

// addProbes has the kubelet ask leaderexec.
func (in *injection) addProbes(context.Context) error {
	live, ready := in.containerPath.To("livenessProbe"), in.containerPath.To("readinessProbe")
	if in.finite {
		in.set(live, nil)
		in.set(ready, nil)
		return nil
	}
	taken := map[int]bool{}
	for _, c := range slices.Concat(in.pod.Containers, in.pod.InitContainers) {
		for _, declared := range c.Ports {
			taken[declared.ContainerPort] = true
		}
	}
	port := firstPort
	for taken[port] {
		port++
	}
	if !in.choose("listen", ":"+strconv.Itoa(port)) {
		host, text, _ := net.SplitHostPort(in.asked.Listen)
		port, _ = strconv.Atoi(text)
		if port == 0 || taken[port] || host != "" && !net.ParseIP(host).IsUnspecified() {
			return fmt.Errorf("the kubelet must reach --listen, on a port that is free in the pod; write it like :%d", firstPort)
		}
	}
	in.set(live, documents.Template("httpGet: {path: /healthz, port: leaderexec}\ntimeoutSeconds: 5", nil))
	if in.routing == byReadiness {
		in.set(ready, documents.Template("httpGet: {path: /serving, port: leaderexec}\nperiodSeconds: 1\ntimeoutSeconds: 5\nfailureThreshold: 1", nil))
	} else {
		in.set(ready, documents.Template("httpGet: {path: /readyz, port: leaderexec}\nperiodSeconds: 1\ntimeoutSeconds: 5", nil))
	}
	return in.add(in.containerPath.To("ports"), documents.Template("{name: leaderexec, containerPort: PORT}", documents.Fill{"PORT": documents.From(port)}))
}
