// Package hold implements --hold and --resume. A hold keeps a Lease for an identity while none of
// its processes runs, for example between the steps of a deploy pipeline.
//
// A hold is a released term that leaves its holder's name in the spec. Other kinds of elector see a
// holder with a long duration. Package election sees a Lease with no job, which the same identity
// may acquire immediately, and any other only when the hold ends.
//
// Read plan.go first, for how a term leaves a hold. resume.go is for the step that continues from a
// hold, and extend.go changes when one ends.
package hold
