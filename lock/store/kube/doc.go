// Package kube stores Leases in a Kubernetes API server. It uses only client-go's REST layer,
// because the full clientset would more than double the size of the binary.
//
// Read store.go first. The other files, by subject:
//
//   - convert.go translates between a Kubernetes Lease and a [lease.Record].
//   - cluster.go loads the kubeconfig, and connection.go builds an HTTP client from it.
//   - login.go runs credential plugins, and reload.go picks up new credentials from the kubeconfig.
//   - sockets.go and redial.go replace dead sockets quickly.
//   - errors.go classifies errors, and remedies.go says what to do about them.
package kube
