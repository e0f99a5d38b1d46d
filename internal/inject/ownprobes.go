package inject

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"leaderexec/internal/documents"
)

// defaultListenPort is below the ranges of node ports and of ephemeral ports, and no common program
// uses it.
const defaultListenPort = 29090

const (
	livenessProbeTemplate = `
httpGet: {path: /healthz, port: leaderexec}
timeoutSeconds: 5
`
	// With this probe, standbys are ready too.
	readinessProbeTemplate = `
httpGet: {path: /readyz, port: leaderexec}
periodSeconds: 1
timeoutSeconds: 5
`
	// With this probe, only the leader is ready.
	servingProbeTemplate = `
httpGet: {path: /serving, port: leaderexec}
periodSeconds: 1
timeoutSeconds: 5
failureThreshold: 1
`
	listenPortTemplate = "{name: leaderexec, containerPort: PORT}"
)

// addOwnProbes makes the kubelet probe leaderexec instead of the program.
func (in *injection) addOwnProbes(context.Context) error {
	livenessPath := in.containerPath.To("livenessProbe")
	readinessPath := in.containerPath.To("readinessProbe")
	if in.runsToCompletion {
		in.unset(livenessPath)
		in.unset(readinessPath)
		return nil
	}

	port, err := in.chooseListenPort()
	if err != nil {
		return err
	}
	in.listenPort = port
	readiness := readinessProbeTemplate
	if in.routing == routeByReadiness {
		readiness = servingProbeTemplate
	}
	in.set(livenessPath, documents.Template(livenessProbeTemplate, nil))
	in.set(readinessPath, documents.Template(readiness, nil))

	item := documents.Template(listenPortTemplate, documents.Placeholders{"PORT": documents.From(port)})
	return in.addItem(in.containerPath.To("ports"), item)
}

// chooseListenPort sets --listen to a free port, or checks the user's own. It returns the port.
func (in *injection) chooseListenPort() (int, error) {
	taken := declaredPorts(in.pod)
	if in.mayChoose("listen") {
		port := defaultListenPort
		for taken[port] {
			port++
		}
		in.choose("listen", ":"+strconv.Itoa(port))
		return port, nil
	}

	// An invalid address gives port 0, which is refused below.
	host, portText, _ := net.SplitHostPort(in.userConfig.Listen)
	port, _ := strconv.Atoi(portText)
	onEveryAddress := host == "" || net.ParseIP(host).IsUnspecified()
	if port == 0 || taken[port] || !onEveryAddress {
		return 0, fmt.Errorf("the kubelet must reach --listen, on a port that is free in the pod; write it like :%d",
			defaultListenPort)
	}
	return port, nil
}

func declaredPorts(pod podSpec) map[int]bool {
	declared := map[int]bool{}
	for _, c := range pod.allContainers() {
		for _, p := range c.Ports {
			declared[p.ContainerPort] = true
		}
	}
	return declared
}
