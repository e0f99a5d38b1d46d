// Package pods tests the manual's manifests under a real kubelet. It holds only
// tests, which scripts/pods builds with the tag "pods" and runs on its node.
package pods
