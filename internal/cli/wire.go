package cli

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/rollout"
	"leaderexec/supervisor"
	"leaderexec/supervisor/guard/protocol"
	"leaderexec/supervisor/health"
	"leaderexec/supervisor/holding"
	"leaderexec/supervisor/hooks"
	"leaderexec/supervisor/maxrun"
	"leaderexec/supervisor/nest"
	"leaderexec/supervisor/observe"
	"leaderexec/supervisor/records"
	"leaderexec/supervisor/recovery"
	"leaderexec/supervisor/rejoin"
	"leaderexec/supervisor/ticks"
	"leaderexec/supervisor/yielding"
)

// wire fills in the plan. A flag that is absent adds nothing to it.
func (call *invocation) wire(plan *supervisor.Plan, where Place, nest nest.Nest, started time.Time) (supervisor.Attempt, error) {
	host, _ := os.Hostname()
	identity := cmp.Or(call.Identity, host+"_"+strings.ToLower(rand.Text()[:6]))
	plan.Store, plan.Log = where.Store, call.log.Logger
	plan.PrepareGuard = append(plan.PrepareGuard, func(candidate string, setup *protocol.Setup) {
		setup.OnParentDeath, setup.Renewer = call.standIn(releaserName, candidate, where), call.standIn(renewerName, candidate, where)
	})
	e := call.wireElection(identity, started, plan.Log)
	plan.Election, plan.Recorders = e.Config, Recorders
	if e.Queue != nil {
		plan.Place = e.Queue.Place
	}
	if e.Revision != nil {
		plan.Unready = e.Revision.Unready
	}
	if e.Scheduler != nil {
		plan.Variables = append(plan.Variables, ticks.PeriodVariable(call.Schedule, e.Scheduler.Tick))
	} else if periods, _ := call.ScheduleAt(started); call.has("once-per") {
		plan.Variables = append(plan.Variables, ticks.PeriodVariable(periods, func() time.Time { return periods.Period(started) }))
	}
	plan.Election.About = lease.About{Message: call.Message, User: userName(), Host: host}
	plan.Env = append(slices.DeleteFunc(call.InheritedEnv(), func(entry string) bool {
		return strings.HasPrefix(entry, "LEADER_NAMESPACE=")
	}), "LEADER_NAMESPACE="+where.Namespace)
	plan.Variables = append(plan.Variables, nest.Variable)
	if call.Slots > 0 {
		plan.Variables = append(plan.Variables, supervisor.SlotVariable)
	}
	call.wireStopping(plan)
	plan.During = append(plan.During, yielding.Watcher(e.Yields))
	if call.has("max-run") {
		plan.During = append(plan.During, maxrun.Watcher(call.MaxRun))
	}
	if len(call.Words) == 0 {
		plan.Before = append(plan.Before, holding.NoJob)
	}
	if call.Warm {
		call.wireWarm(plan, nest)
	}
	addWaitLine(plan, call)
	attempt, err := call.wireChecks(plan, e.Revision)
	if err != nil {
		return nil, err
	}
	if err := call.wireHooks(plan); err != nil {
		return nil, err
	}
	first := call.log.Info().Str("server", where.Server).Str("namespace", where.Namespace).
		Str("lease", strings.Join(call.Leases, ",")).Str("identity", identity)
	if call.has("listen") {
		observer, address, err := observe.HTTP(call.Listen, plan)
		if err != nil {
			return nil, err
		}
		plan.Observers, first = append(plan.Observers, observer), first.Stringer("listen", address)
	}
	if err := call.wireCluster(plan, where, host); err != nil {
		return nil, err
	}
	if call.has("schedule") {
		first = first.Stringer("schedule", call.Schedule).Str("next", call.Schedule.Format(call.Schedule.Next(started)))
	}
	first.Msg("standing by")
	if !call.has("lease") && Generic(call.Leases[0]) {
		call.log.Warn().Msgf("the Lease is named %q after the command, so unrelated jobs may share it; name it with --lease", call.Leases[0])
	}
	if call.has("hold") && !call.has("identity") {
		call.log.Warn().Msg("this hold is for a random identity, so no later step can resume it; name one with --identity")
	}
	trace := &recovery.File{Place: where.Server + " " + where.Namespace}
	if os.Getpid() == 1 {
		attempt = trace.EachTry(attempt, plan)
	}
	if call.RecordsRuns() {
		attempt = records.Late(attempt, plan)
	}
	if e.Scheduler != nil {
		attempt = ticks.Attempts(attempt, plan, e.Scheduler)
	}
	if call.has("hold") {
		attempt = holding.Attempts(attempt, plan, call.Hold)
	}
	if call.Rejoin {
		attempt = rejoin.Attempts(attempt, call.Timing.Lease, plan.Log)
	}
	if os.Getpid() == 1 {
		attempt = trace.Recover(attempt, plan)
	}
	return call.afterLogin(attempt, where, plan), nil
}

func (call *invocation) wireWarm(plan *supervisor.Plan, nest nest.Nest) {
	names := plan.Election.Elector.Names()
	plan.Warm = &supervisor.Warm{Variables: []string{nest.WarmVariable(names)}, Slots: call.Slots > 0}
	if call.Slots == 0 {
		plan.Warm.Variables = append(plan.Warm.Variables, "LEADER_LEASE="+strings.Join(names, ","))
	}
}

// scheduleStopDelay lets a short run finish, which another candidate would otherwise do again.
const scheduleStopDelay = 10 * time.Second

func (call *invocation) wireStopping(plan *supervisor.Plan) {
	plan.StopSignal, plan.Grace, plan.YieldGrace, plan.KillAfter = call.StopSignal, call.Grace, call.Grace, supervisor.Forever
	if call.has("kill-after") {
		plan.KillAfter = call.KillAfter
	}
	if call.has("kill-after") && !call.has("grace") {
		plan.YieldGrace = call.KillAfter // A rollout stops the job either way, so both get the same time.
	}
	plan.StopDelay = call.StopDelay
	if call.has("schedule") && !call.has("stop-delay") {
		plan.StopDelay = scheduleStopDelay
	}
	if call.has("linger") {
		plan.Linger = &call.Linger
	}
}

// checks makes those of a pair of flags.
func (call *invocation) checks(name string, command Hook, address *url.URL) (checks health.Checks, err error) {
	if command.Words != nil {
		program, err := call.lookUpHook(name, command)
		if err != nil {
			return nil, err
		}
		checks = append(checks, health.CommandCheck(program))
	}
	for _, address := range []*url.URL{command.Address, address} {
		if address != nil {
			checks = append(checks, health.URLCheck(address))
		}
	}
	return checks, nil
}

func (call *invocation) wireChecks(plan *supervisor.Plan, revision *rollout.Revision) (supervisor.Attempt, error) {
	condition := &health.Condition{Observers: &plan.Observers}
	alive, ready := call.Health, health.Readiness{Condition: condition, Limit: call.Health.Interval}
	alive.Condition = condition
	var healthErr, readyErr error
	alive.Checks, healthErr = call.checks("health-cmd", call.HealthCommand, call.HealthURL)
	ready.Checks, readyErr = call.checks("ready-cmd", call.ReadyCommand, call.ReadyURL)
	during := &plan.During
	if call.Warm {
		during = &plan.Warm.During
		*during = append(*during, condition.KeepGate(len(alive.Checks) > 0))
	}
	if len(alive.Checks) > 0 {
		*during = append(*during, alive.During)
	}
	if len(ready.Checks) > 0 {
		plan.During = append(plan.During, ready.During)
	}
	if revision != nil {
		proof := health.Proof{Condition: condition, Revision: revision, After: call.ProveAfter, Health: alive.Checks, Ready: ready.Checks, Limit: alive.Interval}
		plan.During = append(plan.During, proof.During)
	}
	return condition.EachTry(plan.Try, len(alive.Checks) > 0, len(ready.Checks) > 0, call.Warm), cmp.Or(healthErr, readyErr)
}

func (call *invocation) wireHooks(plan *supervisor.Plan) error {
	once := call.RecordsRuns()
	if once {
		plan.After = append(plan.After, records.FailIfInterrupted)
	}
	for _, flag := range []struct {
		name string
		hook Hook
		add  func(supervisor.Program)
	}{
		{"on-started", call.OnStarted, func(p supervisor.Program) {
			plan.Before = append(plan.Before, hooks.OnStarted(p, call.HookTimeout))
		}},
		{"on-stopping", call.OnStopping, func(p supervisor.Program) { plan.OnStopping = hooks.OnStopping(p, call.HookTimeout) }},
		{"on-stopped", call.OnStopped, func(p supervisor.Program) {
			if once {
				plan.After = append(plan.After, supervisor.RecordOutcome)
			}
			plan.After = append(plan.After, hooks.OnStopped(p, call.HookTimeout))
		}},
		{"on-new-leader", call.OnNewLeader, func(p supervisor.Program) {
			plan.Observers = append(plan.Observers, hooks.OnNewLeader(plan, p, call.HookTimeout, call.Slots > 0))
		}},
	} {
		if call.has(flag.name) {
			program, err := call.lookUpHook(flag.name, flag.hook)
			if err != nil {
				return err
			}
			flag.add(program)
		}
	}
	return nil
}

func (call *invocation) wireCluster(plan *supervisor.Plan, where Place, host string) error {
	if !call.has("label-pod") && !call.Events {
		return nil
	}
	connection, err := where.Cluster.Connect()
	if err != nil {
		return err
	}
	api := observe.API{Connection: connection, Namespace: where.Namespace}
	if call.has("label-pod") {
		pod, err := ObjectName(cmp.Or(call.PodName, host))
		if err != nil {
			return fmt.Errorf("the host name cannot be a pod's, so give --pod-name: %w", err)
		}
		plan.Observers = append(plan.Observers, observe.PodLabel{
			API: api, Pod: pod, Key: call.PodLabel.Key, Value: call.PodLabel.Value, Recheck: call.Timing.Lease, Log: plan.Log,
		}.Observer())
	}
	if call.Events {
		plan.Observers = append(plan.Observers, observe.Events{API: api, Identity: plan.Election.Identity, Log: plan.Log}.Observer())
	}
	return nil
}

// userName is the number where there is no name, as in most containers.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}
