// Package observe has the features that only watch a candidate. Nothing here can delay a renewal, a
// kill or a release.
//
//   - server.go serves --listen, and routes.go has its probes. They report the state in state.go.
//   - metrics.go and schedulemetrics.go have the Prometheus metrics.
//   - label.go implements --label-pod and events.go --events, with the client in api.go.
//
// Read service.go first: it decides when a job counts as serving, for the probes and the label.
package observe
