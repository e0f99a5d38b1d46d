// Package queue decides which waiter gets a free Lease. It only delays candidates, so it has no
// part in safety: if it went wrong, waiters would start late or out of order, but never together.
//
// One annotation on the Lease lists up to 32 waiters. Trials of a new revision come first, and the
// rest are sorted by priority and then by arrival. Each waiter writes its own entry, its place.
//
//   - The first waiter acquires a free Lease immediately.
//   - Every other waiter gives those ahead of it 0.75 to 2.6 s. If the Lease is still free then,
//     they are dead or slow, so it acquires the Lease and removes them. One that was only slow
//     writes its entry again, and gets its old position because its arrival is unchanged.
//   - A waiter without a place keeps its arrival, and tries again later. If it lost the race to
//     write its entry and nobody is ahead, it acquires after a random delay. If the queue is full,
//     it polls instead of watching.
//
// Read queue.go first, and then turn.go for the timing. overflow.go is for waiters without a place,
// heartbeat.go for a plain run that waits behind slots, set.go for a candidate that needs several
// Leases, and supersede.go and sequence.go for deploys that make older ones give up. gate.go keeps
// a warm job out until it has loaded, and unqueued.go lists such standbys for status. rollcall.go
// removes dead waiters that get no turn. annotation.go has the stored form,
// and recorder.go tidies it for candidates of any kind.
package queue
