// Package guard runs commands under a second process, the guard, which kills all their descendants
// by a deadline even if leaderexec is frozen or dead. This package is leaderexec's side. Package
// keeper is the guard process, and package protocol has the messages between them.
//
// The guard can fail too, so leaderexec does not rely on it alone:
//
//   - A watchdog keeps the same kill deadline, and kills the tree by it (watchdog.go).
//   - If the guard dies, its processes become leaderexec's children, and are killed (orphans.go).
//
// Read guard.go first. start.go starts the process, socket.go carries orders and events, and wait.go
// handles its exit. single.go runs one program under a guard of its own, and listener.go is a helper
// process that detects signals to leaderexec's process group.
package guard
