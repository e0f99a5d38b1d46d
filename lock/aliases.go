package lock

import "leaderexec/lock/election"

// These have moved to package election.
type (
	Base     = election.Base
	Features = election.Features
)
