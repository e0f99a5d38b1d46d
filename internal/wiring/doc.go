// Package wiring builds the features that the flags ask for. It is the only package that knows
// them all, so that no feature has to know another.
//
// Read loop.go first: it is the life of a job. election.go lists the features that take part in
// the election, and features.go lists those that act during and around a term.
package wiring
