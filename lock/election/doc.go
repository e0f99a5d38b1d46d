// Package election decides when a candidate holds a Lease, and until when. It is a state machine
// that reads no clock and does no I/O: its driver reports what has happened, and calls
// [Election.Advance] to get the requests to send.
//
// Read election.go first, and then the file for each phase: waiting.go, leading.go and
// releasing.go. To write a feature, you need only feature.go and view.go.
//
// Two terms never overlap because of four rules:
//
//   - expiry.go: a rival may acquire a Lease only if it is free, or has been seen unchanged for
//     its whole duration. It does so by compare-and-swap (acquiring.go).
//   - ownership.go: a Lease is ours only while its spec is one that we sent. That write counts
//     from when we sent it, because no rival can have seen it earlier.
//   - leading.go: the job must be dead by a deadline that is shorter than that duration.
//   - releasing.go: a Lease is freed only after Leave, which says that the job is gone.
//
// A holder that rides out outages lets its peers take over sooner, by the rules in peers.go and
// promises.go. A Lease and its slots exclude each other by the rule in exclusion.go.
// growing.go and rollback.go are for a duration that grows, and for a store that goes back in time.
package election
