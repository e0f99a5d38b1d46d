// Package trust decides what a process may believe about a database that can fail over. It has two
// rules: no term begins until any term that a failover may have lost is over, and a process sees its
// own write only after an acknowledged commit.
//
// It reads no clock and does no I/O of its own, so that the simulation can run it. Read client.go
// first, which applies the rules to each request. memory.go has what a process remembers between
// requests, and failover.go computes the wait after a failover.
package trust
