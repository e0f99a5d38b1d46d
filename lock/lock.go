// Package lock elects one holder for a Lease.
//
// An [Election] holds the rules. It reads no clock and does no I/O: it is told
// what happened and answers with requests, so tests can replay any schedule.
// A [Campaign] drives an Election against a [Store] in real time. A [Policy]
// may delay, annotate or give up an Election, but never acquires or releases.
//
// The rules are in internal/election, which knows no feature. Each feature is a
// file of this package, which owns its note and plugs into hooks.go.
package lock
