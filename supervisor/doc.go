// Package supervisor runs a job under a Lease. One attempt stands by, runs the job while it leads,
// and releases the Lease once the job is gone.
//
// There are three main types:
//
//   - A [Plan] holds a job's settings and features. It never changes once it is built.
//   - A [Supervisor] runs attempts according to a Plan, and has the state that outlives an attempt.
//   - A [Term] drives the state machine of package term through one attempt.
//
// A feature may delay a term, annotate it, end it or watch it, by adding a function to one of the
// lists in [Features]. Only the rules in package term signal the job and release the Lease.
//
// Read plan.go first, then attempt.go and term.go. To write a feature, read term_api.go.
// The log_*.go files and publish.go only report what happens; nothing there affects a term.
package supervisor
