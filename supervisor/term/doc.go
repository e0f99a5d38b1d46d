// Package term models one term as a state machine: the steps before the job, the job itself,
// stopping it, the steps after it, and the release of the Lease.
//
// The [Machine] reads no clock and does no I/O. Its driver, package supervisor, calls a method for
// each event, and then calls [Machine.Actions] to learn what to do.
//
// The election guarantees that no rival starts before the kill deadline or the release. Three rules
// here make sure that the job is dead by then:
//
//   - Nothing is started, and no warm job is activated, unless the Lease is held and the guard has
//     its deadlines.
//   - Every change of the deadlines is passed to the guard, which kills by them.
//   - Release is requested only while no process of the term can be alive.
//
// The "command" is the process that runs COMMAND. The "tree" is every process under the guard: the
// command, the hooks before and after it, and all their descendants.
//
// Read state.go first, and then term.go, which moves between the states. The other files handle
// events:
//
//	events.go    changes of the Lease, reports from the guard, and requests to end the term
//	exit.go      the command's exit, and the leftovers that outlive it
//	steps.go     the steps before and after the job, and their hooks
//	signals.go   signals to leaderexec, and draining
//	winddown.go  --on-stopping and the stop delay
//	warm.go      jobs that start before the term
//	ending.go    the term's reason, result and exit status
package term
