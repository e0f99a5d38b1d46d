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

func (c *Config) reconcileLinger() error {
	if obstacle := c.DetachObstacle(); c.Detach && obstacle != "" {
		return fmt.Errorf(`%s is "detach", which does not go with %s: what it leaves running would overlap the next job; use "forever" to hold the Lease instead`,
			c.Source("linger"), obstacle)
	}
	return nil
}
