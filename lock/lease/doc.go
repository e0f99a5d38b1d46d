// Package lease defines what leaderexec stores: a Lease, the annotations that
// leaderexec adds to it, and the [Store] interface that keeps them.
//
// Read record.go first. annotation.go has the typed access to annotations that
// every feature uses, and term.go has the one annotation that safety relies on.
// docs/reference/format.md lists all of them.
package lease
