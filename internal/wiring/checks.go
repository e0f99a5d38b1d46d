package wiring

import (
	"fmt"
	"net/http"
	"net/url"

	"leaderexec/internal/config"
	"leaderexec/supervisor/feature/health"
)

// addChecks adds the health and ready checks, and the features that depend on their results.
func addChecks(b *builder) error {
	c := b.config
	healthChecks, err := b.checksOf("health-cmd", c.HealthCommand, c.HealthURL, c.HealthHeaders)
	if err != nil {
		return err
	}
	readyChecks, err := b.checksOf("ready-cmd", c.ReadyCommand, c.ReadyURL, c.ReadyHeaders)
	if err != nil {
		return err
	}
	condition := &health.Condition{Health: healthChecks, Ready: readyChecks, Warm: c.Warm}
	b.loop.health = condition
	checkLimit := c.Health.Interval

	// The health check runs from the job's start, which for a warm job is before its term.
	fromJobStart := b.during
	if c.Warm {
		fromJobStart = b.whileWarming
		b.whileWarming(condition.WatchGate)
	}
	if len(healthChecks) > 0 {
		fromJobStart(c.Health.Watcher(condition))
	}
	if len(readyChecks) > 0 {
		b.during(health.Readiness{
			ReadyOptions: c.Ready,
			Condition:    condition,
			OnLease:      b.election.Readiness,
			Limit:        checkLimit,
		}.Watch)
	}
	if revision := b.election.Revision; revision != nil {
		b.during(health.Proof{
			Condition:    condition,
			Revision:     revision,
			After:        c.ProveAfter,
			ReadyRetries: c.Ready.Retries,
			Limit:        checkLimit,
		}.Watch)
		b.plan.Features.NotReadyReason = revision.UnreadyReason
	}
	if deadline := b.election.Deadline; deadline != nil {
		b.during(health.ReadyTimeout{Condition: condition, Deadline: deadline, Remedy: readyTimeoutRemedy(c)}.Watch)
	}
	return nil
}

// checksOf returns the checks for a pair of flags, such as --health-cmd and --health-url.
// The first of the two, which is named by option, may itself be a URL.
func (b *builder) checksOf(
	option string, command config.Hook, address *url.URL, headers http.Header,
) (health.Checks, error) {
	var checks health.Checks
	if command.Words != nil {
		program, err := b.findHookProgram(option, command)
		if err != nil {
			return nil, err
		}
		checks = append(checks, health.CommandCheck(program))
	}
	if command.Address != nil {
		checks = append(checks, health.URLCheck(command.Address, headers))
	}
	if address != nil {
		checks = append(checks, health.URLCheck(address, headers))
	}
	return checks, nil
}

func readyTimeoutRemedy(c *config.Job) string {
	const raise = "if the job only needs longer, raise that flag"
	if c.Revision == "" {
		return raise
	}
	return fmt.Sprintf("%s. To give this revision another trial, use: leaderexec forget %s %s",
		raise, c.Leases[0], c.Revision)
}
