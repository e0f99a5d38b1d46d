package term

// A State says how far a term has progressed. It only moves forward, and may skip states, so the
// code compares states with < and >.
type State uint8

// The states, in order.
const (
	// StandingBy means that the Lease is not held yet. Only a warm job runs.
	StandingBy State = iota
	// Preparing means that the steps before the job are running.
	Preparing
	// Running means that the guard has been ordered to start or activate the command, and that the
	// command has not exited.
	Running
	// Draining means that the command is still running, and has been passed a request to stop.
	Draining
	// Lingering means that the command has exited by itself, and its leftovers have time to finish.
	Lingering
	// Stopping means that the whole job is being stopped. The Ending is known from here on.
	Stopping
	// Finishing means that the job is gone, and the steps after it are running.
	Finishing
	// Over means that nothing is running, and the Lease may be released.
	Over
	// Deserted means that the job cannot be killed, but will die when this process (PID 1) exits.
	// The process must exit without releasing the Lease.
	Deserted
)

// leaseState says whether a process that started now would be protected by the Lease.
type leaseState uint8

const (
	// notAcquired means that the candidate is still waiting.
	notAcquired leaseState = iota
	// held means that the term has begun, and is not known to be lost.
	held
	// lost means that the stop deadline has passed, another candidate has the Lease, the guard has
	// died, or the Lease was released early.
	lost
	// declined means that a warm job began to end before the term, so there will be no term.
	declined
)

// treeState says whether any process of the term may be alive. Only a report from the guard makes
// an occupied tree empty again.
type treeState uint8

const (
	empty treeState = iota
	occupied
)
