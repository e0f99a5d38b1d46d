// Package keeper is the guard process, leader-guard. It starts the job's command and the hooks,
// reaps them, and kills their tree by the deadline, even if leaderexec is frozen or dead. Package
// guard is leaderexec's side of the same connection. In this package, leaderexec is called the
// supervisor.
//
// The guard is this binary, started under another name; main.go takes over such a process. One loop
// on the main thread does all the work: it waits for an order, a signal or a timer, enforces the
// deadlines, and sends its events. Read that loop in keeper.go first, and then:
//
//	orders.go     what each order does
//	enforce.go    the deadlines, and killing
//	stopping.go   who gets the stop signal, and when
//	reap.go       collecting exits, and noticing that the tree is empty
//	start.go      forking a command; terminal.go and pipe.go lend it a terminal and a warm job's pipe
//	leftovers.go  whether the processes that a command left behind are still working
//	renewer.go    renewing the Lease for a tree that cannot be killed
//	releaser.go   releasing the Lease after the supervisor has died
//
// listener.go is a second helper process, leader-signals.
package keeper
