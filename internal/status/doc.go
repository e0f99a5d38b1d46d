// Package status turns stored Leases into the output of "leaderexec status". It does no I/O.
//
// Read lease.go first: it defines the JSON form of a Lease, which describe.go fills in from the
// spec and the annotations. The other files each serve one option:
//
//   - table.go and details.go: the default output, and "-o wide"
//   - explain.go: the sentences below the tables
//   - feed.go: --watch
//   - check.go: --check
//   - success.go: --succeeded-within
//
// layout.go aligns the columns of every table.
package status
