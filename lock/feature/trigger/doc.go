// Package trigger implements "leaderexec trigger", which makes one of a schedule's candidates run
// its command now, and reports the outcome.
//
// The two processes communicate through a list of requests on the Lease:
//
//  1. The [Requester] adds a request (requester.go).
//  2. A candidate's [Taker] sees it, and marks it as started in the write that acquires the Lease
//     (taker.go).
//  3. The [Recorder] stores the outcome when that term is closed (recorder.go).
//  4. The Requester, which has kept reading the Lease, finishes.
//
// Read annotation.go first.
package trigger
