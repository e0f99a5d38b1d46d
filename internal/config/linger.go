package config

import (
	"errors"
	"fmt"
)

func setLinger(c *Config, text string) error {
	if folded(text) == "detach" {
		c.Detach = true
		return nil
	}
	length, err := durationOr("forever")(text)
	if err != nil && !errors.Is(err, errMinuteOrMonth) {
		return fmt.Errorf(`%w or "detach"`, err)
	}
	c.Linger = &length
	return err
}

// DetachObstacle names a flag that does not go with --linger detach, if one was given.
// Each of them starts the job again and again, so detached processes would pile up beside the next job.
func (c *Config) DetachObstacle() string {
	for _, name := range []string{"crontab", "schedule", "warm", "revision"} {
		if c.has(name) {
			return c.Source(name)
		}
	}
	return ""
}

func (c *Config) reconcileLinger() error {
	if obstacle := c.DetachObstacle(); c.Detach && obstacle != "" {
		return fmt.Errorf(`%s is "detach", which does not go with %s: what it leaves running would overlap the next job; use "forever" to hold the Lease instead`,
			c.Source("linger"), obstacle)
	}
	return nil
}
