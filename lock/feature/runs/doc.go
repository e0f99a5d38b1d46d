// Package runs records on the Lease which keys (--once) and periods (--once-per, --schedule) have
// run, so that each runs once among all candidates.
//
// The write that acquires the Lease also marks the run as started, and the write that closes the
// term records its result. A candidate that finds its key or period settled gives up with a
// [SettledError].
//
// Read run.go and annotation.go first, and then settled.go for the rule. once.go, period.go and
// onceper.go are the features. start.go, recorder.go, late.go and forget.go change the annotations.
// retry.go has --retries, and notice.go marks the runs that have yet to be reported.
// job.go tells apart two jobs that share a Lease by mistake.
package runs
