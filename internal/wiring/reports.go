package wiring

import (
	"crypto/rand"
	"fmt"
	"time"

	"leaderexec/internal/config"
	"leaderexec/lock/feature/notice"
	"leaderexec/supervisor/feature/hooks"
	"leaderexec/supervisor/feature/notify"
	"leaderexec/supervisor/feature/scheduler"
	"leaderexec/supervisor/output"
)

// addStreams captures the job's output if a flag needs it. A crontab's output is always labelled.
func addStreams(b *builder) error {
	sink := b.process.sink
	c := b.config
	switch {
	case c.Cron != nil:
		b.plan.Job.OpenStreams = func() (*output.Attempt, error) {
			return sink.Labelled(c.Cron.Name, c.Cron.Input, newCronRecording(c))
		}
	case c.CapturesOutput():
		log := b.spec.log
		b.plan.Job.OpenStreams = func() (*output.Attempt, error) { return sink.Passthrough(log) }
	}
	return nil
}

func newCronRecording(c *config.Job) *output.Recording {
	switch {
	case c.SendsMail():
		return &output.Recording{HeadLength: notify.MailLength}
	case c.CapturesOutput():
		return new(output.Recording)
	default:
		return nil
	}
}

// addReports adds --on-failure, --ping, --keep-output and a crontab's mail.
func addReports(b *builder) error {
	c := b.config
	if !c.Reports() && !c.KeepOutput {
		return nil
	}
	reporter := &notify.Reporter{
		Outbox:       b.process.outbox,
		Log:          b.spec.log,
		KeepsOutput:  c.KeepOutput,
		Follower:     NewFollower(c, rand.Text()[:16], b.spec.Started),
		StaysRunning: c.Scheduled,
	}
	if c.UsesPeriods() {
		periods, _ := c.ScheduleAt(b.spec.Started)
		reporter.PeriodVariables = func(tick time.Time) []string { return scheduler.TickVariables(periods, tick) }
	}

	if c.OnFailure.Address != nil {
		reporter.AddFailureURL(c.OnFailure.Address)
	} else if c.OnFailure.IsSet() {
		program, err := b.findHookProgram("on-failure", c.OnFailure)
		if err != nil {
			return err
		}
		reporter.AddFailureHook(hooks.Hook{Program: program, Limit: c.HookTimeout})
	}
	if c.Ping != "" {
		address, err := c.PingURL()
		if err != nil {
			return err
		}
		reporter.AddPing(address)
	}
	if c.SendsMail() {
		about := b.plan.Election.About
		mail := c.Cron.Mail
		mail.Subject = fmt.Sprintf("Cron <%s@%s> %s", about.User, about.Host, c.Cron.Name)
		reporter.AddMail(mail)
	}
	b.observe(reporter.Observer())
	return nil
}

// NewFollower returns nil unless the job reports keys or periods. The ID must be unique.
func NewFollower(c *config.Job, id string, started time.Time) *notice.Follower {
	if !c.Reports() || !c.RecordsRuns() {
		return nil
	}
	follower := &notice.Follower{ID: id}
	if c.UsesPeriods() {
		periods, _ := c.ScheduleAt(started)
		delay := c.Delay()
		follower.NextStart = func(tick time.Time) time.Time { return periods.Next(tick).Add(delay) }
	}
	return follower
}
