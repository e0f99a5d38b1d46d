// Package scheduler runs jobs on their schedules. With --schedule there is one job, and with
// --crontab there is one for each line.
//
// Read loop.go first. A [Loop] makes the decisions for one job: it registers the schedule, idles
// until a tick is due or a run is triggered, and makes an attempt. It does I/O and reads the clock
// only through interfaces, so it can also run in a simulation. idle.go has the real ones.
//
// A [Scheduler] holds what the jobs of a process share: the limit on concurrent starts (permit.go)
// and the order of a job's versions when a crontab is reloaded.
//
// Which tick is due, and what the Lease records about it, is decided in lock/feature/schedule.
package scheduler
