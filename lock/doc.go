// Package lock runs an election against a store in real time. Read campaign.go first.
//
// The packages below it are:
//
//   - lease, the stored format;
//   - election and pacing, the rules for holding a Lease;
//   - edit, which changes a Lease without acquiring it;
//   - store/..., the places where Leases are kept;
//   - feature/..., each of which owns its annotations and implements [election.Feature].
package lock
