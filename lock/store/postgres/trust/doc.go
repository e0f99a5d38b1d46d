// Package trust decides what a process may believe about a database that can fail over. No term
// begins until any term that a failover may have lost is over. A process sees its own write only
// after an acknowledged commit. And a read from a former primary cannot let a term begin.
//
// It reads no clock and does no I/O of its own, so that the simulation can run it. Read client.go
// first, which applies the rules to each request. memory.go has what a process remembers between
// requests, failover.go computes the wait after a failover, and holding.go has the last rule.
package trust
