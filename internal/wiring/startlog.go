package wiring

import (
	"strings"
	"time"

	"github.com/rs/zerolog"

	"leaderexec/internal/config"
)

// describe adds the settings that say where the process runs its election to a log entry.
func (p Process) describe(entry *zerolog.Event, identity string) *zerolog.Event {
	return entry.Str("server", p.Backend.Server).Str("namespace", p.Backend.Namespace).Str("identity", identity)
}

// logStart logs the job's first line, and warns of settings that are probably mistakes.
func (b *builder) logStart() {
	c := b.config
	log := b.spec.log

	entry := log.Info().Str("lease", strings.Join(c.Leases, ","))
	if b.spec.startsProcess {
		entry = b.process.describe(entry, b.spec.identity)
		if b.listener != nil {
			entry = entry.Stringer("listen", b.listener.Address)
		}
	}
	if c.Scheduled {
		next := c.Schedule.NextStart(time.Now(), c.Delay())
		entry = entry.Stringer("schedule", c.Schedule).Str("next", c.Schedule.Format(next))
	}
	entry.Msg("standing by")

	if c.NamedAfterCommand && config.IsGenericLeaseName(c.Leases[0]) {
		log.Warn().Msgf("the Lease is named %q after the command, so unrelated jobs may share it; "+
			"name it with --lease", c.Leases[0])
	}
	if c.Hold > 0 && b.process.Config.Identity == "" {
		log.Warn().Msg("this hold is for a random identity, so no later step can resume it; name one with --identity")
	}
}
