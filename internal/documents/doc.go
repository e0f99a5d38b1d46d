// Package documents reads, edits and writes streams of Kubernetes manifests, in YAML or JSON.
//
// A document that has not changed is written back byte for byte. A changed one keeps its comments
// and the order of its keys, because it is edited as a tree of YAML nodes.
//
// Read stream.go first, for the types, and then path.go, for editing. The other files are:
//
//   - read.go and write.go, which convert between text and a Stream
//   - json.go and expand.go, which handle JSON input and YAML aliases, within the limits of limits.go
//   - node.go, which creates, compares and decodes nodes
//   - patch.go, which expresses a change as a JSON patch, or in a form for kubectl apply
package documents
