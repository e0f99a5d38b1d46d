// Package inject implements "leaderexec inject", which edits a workload's manifests so that its
// program runs under leaderexec.
//
// Each injection stores a record of its changes in an annotation, and a later run first undoes
// those changes. So the code only ever wraps a plain workload, and a second run can still change
// the flags or follow a new image.
//
// Read inject.go first: it lists the steps in order, and each step has a file of its own. These
// files support the steps:
//
//   - select.go, workload.go and podtypes.go find and read the workload
//   - flags.go merges the user's flags with those that the steps choose
//   - edit.go changes the manifests, and lists each change in the record (record.go)
//   - undo.go reverses an earlier injection, and implements --remove
//   - cluster.go reads the live cluster, and apply.go prepares the output for kubectl apply
//   - component.go writes the result as a kustomize component
//
// Errors and warnings call the workload "it". None quotes the program's arguments, which may
// contain secrets.
package inject
