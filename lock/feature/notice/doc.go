// Package notice decides who reports a key or period that has not succeeded, so that a person hears
// of it once, and only when nobody is going to retry it or take it over.
//
// A runner whose own result is final reports that immediately, and needs nothing from this package.
// Any other run stays marked on the Lease with a [runs.Notice]. A [Follower] finds such runs, and the
// first candidate whose [Claim] is stored reports the run.
//
// Read follower.go first, and then claim.go. output.go is separate: it stores the output of
// --keep-output.
package notice
