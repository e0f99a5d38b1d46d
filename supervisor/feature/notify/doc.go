// Package notify tells a person how a job has ended: by --on-failure, --ping or a crontab's mail, and
// through the output that --keep-output stores. It only watches, and delays nothing but the exit.
//
// Read reporter.go first. It decides what to report, with the help of lock/feature/notice for keys
// and ticks. Each [Destination] has a file of its own, and sends from the process's [Outbox].
// termination.go is separate: it writes a pod's termination log.
package notify
