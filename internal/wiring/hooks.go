package wiring

import (
	"errors"
	"fmt"

	"leaderexec/internal/config"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/hooks"
	"leaderexec/supervisor/guard/tree"
)

// addHooks adds the user's --on-* commands and URLs.
func addHooks(b *builder) error {
	c := b.config
	for _, kind := range []struct {
		option  string
		setting config.Hook
		add     func(hooks.Hook)
	}{
		{option: "on-started", setting: c.OnStarted, add: b.addOnStarted},
		{option: "on-stopping", setting: c.OnStopping, add: b.addOnStopping},
		{option: "on-stopped", setting: c.OnStopped, add: b.addOnStopped},
		{option: "on-new-leader", setting: c.OnNewLeader, add: b.addOnNewLeader},
	} {
		if !kind.setting.IsSet() {
			continue
		}
		program, err := b.findHookProgram(kind.option, kind.setting)
		if err != nil {
			return err
		}
		kind.add(hooks.Hook{Program: program, Limit: c.HookTimeout})
	}
	return nil
}

func (b *builder) addOnStarted(hook hooks.Hook) { b.before(hooks.OnStarted(hook)) }

func (b *builder) addOnStopping(hook hooks.Hook) { b.plan.Features.OnStopping = hooks.OnStopping(hook) }

func (b *builder) addOnStopped(hook hooks.Hook) {
	if b.config.RecordsRuns() {
		b.after(supervisor.RecordOutcome)
	}
	b.after(hooks.OnStopped(hook))
}

func (b *builder) addOnNewLeader(hook hooks.Hook) {
	perLease := b.config.Slots > 0
	b.observe(hooks.OnNewLeader(hook, perLease))
}

// findHookProgram returns the program for a hook or check. For a URL that is this binary, so that
// the request has the same time limit and guarantee as any other hook.
func (b *builder) findHookProgram(option string, hook config.Hook) (supervisor.Program, error) {
	if hook.Address != nil {
		return supervisor.Program{
			Path: tree.Self(),
			Args: []string{string(config.Fetcher), "--log-format=" + string(b.process.Config.LogFormat)},
			Env:  []string{hooks.AddressVariable + "=" + hook.Address.String()},
		}, nil
	}
	program, _, err := findProgram(hook.Words)
	if err == nil {
		return program, nil
	}
	if hook.Words[0] == "sh" {
		err = errors.New(`"sh" not found; ` +
			`where there is no shell, give a URL or a JSON array of words, like ["notify", "--up"]`)
	}
	return program, fmt.Errorf("%s: %w", b.config.Source(option), err)
}
