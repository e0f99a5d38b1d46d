// Package hooks runs the user's commands at the start and the end of a term, and on a new holder.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// maxHolderLength keeps a foreign holder's name within what a process may be given.
const maxHolderLength = 4096

func hinted(err error) error {
	if errors.Is(err, supervisor.ErrKilled) {
		return fmt.Errorf("%w; allow more with --hook-timeout", err)
	}
	return err
}

// OnStarted runs a hook under the promise before the job, or before a warm one is told.
// What it leaves running becomes part of the job.
func OnStarted(hook supervisor.Program, limit time.Duration) func(*supervisor.Term) lease.Reason {
	return func(t *supervisor.Term) lease.Reason {
		ran := t.RunHook(hook, nil, limit)
		err := ran.Failure(limit)
		if ran.TooLate {
			return lease.Lost
		} else if err == nil || ran.Moot {
			return ""
		}
		outcome := "does not start"
		if t.Plan.Warm != nil {
			outcome = "is stopped"
		}
		t.Log.Error().Msgf("--on-started failed, so the job %s: %v", outcome, hinted(err))
		return lease.HookFailed
	}
}

// OnStopping runs a hook beside the job, before that is signalled.
func OnStopping(hook supervisor.Program, limit time.Duration) func(context.Context, *supervisor.Term) {
	return func(ctx context.Context, t *supervisor.Term) {
		if !t.AwaitLaunch(ctx) {
			return
		}
		err := t.Plan.RunBeside(ctx, supervisor.Beside{Program: hook, Env: t.Environment(), Limit: limit, Grace: t.Plan.Grace, Within: t})
		if ctx.Err() == nil && err != nil {
			t.Log.Error().Msgf("--on-stopping failed, and the job is stopped all the same: %v", hinted(err))
		}
	}
}

// OnStopped runs a hook after the job: under the promise if the Lease is still held.
func OnStopped(hook supervisor.Program, limit time.Duration) func(*supervisor.Term, *supervisor.Result) {
	return func(t *supervisor.Term, result *supervisor.Result) {
		variables := func(held bool) []string {
			return []string{
				"LEADER_EXIT_CODE=" + strconv.Itoa(result.Exit), "LEADER_REASON=" + string(result.Reason),
				"LEADER_HELD=" + strconv.FormatBool(held),
			}
		}
		err := supervisor.ErrTooLate
		if t.Held() {
			err = t.RunHook(hook, variables(true), limit).Failure(limit)
		}
		if errors.Is(err, supervisor.ErrTooLate) {
			// Nothing protects the hook now, so no rival should wait for it.
			t.LetGo()
			env := supervisor.WithVariables(t.Env, append(variables(false), supervisor.OuterTerms())...)
			err = t.Plan.RunBeside(context.Background(), supervisor.Beside{Program: hook, Env: env, Limit: limit, Grace: t.Plan.Grace})
		}
		if err != nil {
			t.Log.Error().Msgf("--on-stopped failed: %v", hinted(err))
		}
	}
}

// OnNewLeader runs a hook, one at a time, for each new holder that is alive.
// With perLease unset, a holder of several Leases is announced once.
func OnNewLeader(plan *supervisor.Plan, hook supervisor.Program, limit time.Duration, perLease bool) *supervisor.Observer {
	return supervisor.NewObserver(func(ctx context.Context, events <-chan *supervisor.Event) {
		holders := map[string]string{}
		for event := range events {
			holder := event.Record.Spec.Holder
			known := holders[event.Lease] == holder || !perLease && slices.Contains(slices.Collect(maps.Values(holders)), holder)
			holders[event.Lease] = holder
			if known || ctx.Err() != nil {
				continue
			}
			lease := event.Lease
			if !perLease {
				lease = strings.Join(plan.Election.Elector.Names(), ",")
			}
			holder = strings.ReplaceAll(holder[:min(len(holder), maxHolderLength)], "\x00", "")
			env := supervisor.WithVariables(plan.StandbyEnvironment(), "LEADER_LEASE="+lease, "LEADER_HOLDER="+holder)
			err := plan.RunBeside(ctx, supervisor.Beside{Program: hook, Env: env, Limit: limit, Grace: plan.Grace})
			if err != nil && ctx.Err() == nil {
				plan.Log.Error().Msgf("--on-new-leader failed: %v", hinted(err))
			}
		}
	}, supervisor.NewHolder)
}
