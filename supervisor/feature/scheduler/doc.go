// Package scheduler runs jobs on their schedules. With --schedule there is one job, and with
// --crontab there is one for each line.
//
// Read loop.go first. A [Loop] makes the decisions for one job: it registers the schedule, idles
// until a tick is due or a run is triggered, and makes an attempt. It does no I/O and reads no clock
// itself, so it can also run in a simulation. idle.go has its real clock, signals and watch.
//
// A [Scheduler] holds what the jobs of a process share: the limit on concurrent starts (permit.go)
// and the order of a job's versions when a crontab is reloaded. output.go labels the output of a
// crontab's jobs.
//
// Which tick is due, and what the Lease records about it, is decided in lock/feature/schedule.
package scheduler
