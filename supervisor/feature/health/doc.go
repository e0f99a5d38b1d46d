// Package health checks the job: whether it is alive, whether it is ready to serve, and whether its
// revision is proven.
//
// Read condition.go first. A [Condition] holds the latest results of the checks. The watchers in
// liveness.go and readiness.go run the checks of checks.go and update the Condition. Those in
// gate.go, proof.go and timeout.go react to it.
package health
