package schedule

import (
	"time"

	"leaderexec/internal/calendar"
	"leaderexec/lock/lease"
)

var scheduleAnnotation = lease.Annotation[storedSchedule]{Name: "schedule"}

// maxTextLength has room for any SPEC and its time zone.
const maxTextLength = calendar.MaxLength + 80

// A storedSchedule says which schedule a Lease's periods are based on.
type storedSchedule struct {
	Format lease.Format `json:"v"`
	// Text is the SPEC and its time zone, for people to read.
	Text string `json:"text"`
	// Hash identifies the ticks from Since onwards, however the SPEC is spelled.
	Hash uint32 `json:"sum"`
	// Since is when the schedule came into use, in Unix seconds. Ticks up to then are never caught up.
	Since int64 `json:"since"`
	startRule
	// Crontab is the --lease of the crontab that contains the job, if any.
	Crontab string `json:"crontab,omitempty"`
}

// A startRule says when a tick's run starts. It is zero for --once-per, where cron decides that.
type startRule struct {
	// Scheduled is set if the candidates wait for the ticks themselves.
	Scheduled bool `json:"scheduled,omitempty"`
	// DelayMillis is their [Options.Delay].
	DelayMillis int64 `json:"delay,omitempty"`
}

func (s storedSchedule) since() time.Time { return time.Unix(s.Since, 0) }

// matches reports whether the given schedule has the same ticks as the stored one.
func (s storedSchedule) matches(schedule calendar.Schedule) bool {
	return s.Since > 0 && s.Hash == schedule.Hash(s.since())
}

// Of returns the SPEC and time zone that were last used with a Lease, or "" if it has no schedule.
func Of(r lease.Record) string {
	return lease.Clip(scheduleAnnotation.Read(r.Annotations).Text, maxTextLength)
}
