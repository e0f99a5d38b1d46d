// Package local stores Leases as JSON files in a directory, for candidates on one machine.
//
// Read store.go first, and then replace.go, which implements compare-and-swap without a lock.
// file.go defines the format, and owners.go refuses files that another user may have planted.
// watch.go watches one Lease through the kernel, and poll.go watches all of them by listing.
package local
