package wiring

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/internal/config"
	"leaderexec/internal/logging"
	"leaderexec/internal/waitline"
	"leaderexec/lock"
	"leaderexec/lock/election"
	"leaderexec/lock/feature/peering"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/holding"
	"leaderexec/supervisor/feature/maxrun"
	"leaderexec/supervisor/feature/nest"
	"leaderexec/supervisor/feature/records"
	"leaderexec/supervisor/feature/recovery"
	"leaderexec/supervisor/feature/rejoin"
	"leaderexec/supervisor/feature/slotname"
	"leaderexec/supervisor/feature/ticks"
	"leaderexec/supervisor/feature/unreleased"
	"leaderexec/supervisor/feature/yielding"
	"leaderexec/supervisor/guard/protocol"
)

// A Job is one run of the main command, as it is being wired.
type Job struct {
	*config.Config
	Log     *logging.Logger
	Place   Place
	Nest    nest.Nest
	Started time.Time
	// Plan comes with its Job and its Signals.
	Plan *supervisor.Plan
	// Part is set for a job of a crontab, which finds its own Program.
	Part *CronPart

	election Election
	// attempt starts as a plain try, and features wrap it.
	attempt supervisor.Attempt
	// listener is set once --listen is bound.
	listener *Listener
}

// Wire fills in the Plan, and returns what to run. A flag that is absent adds nothing.
func (j *Job) Wire() (supervisor.Attempt, error) {
	j.wireTerm()
	for _, wire := range []func() error{j.wireCron, j.wireChecks, j.wireHooks, j.wireHTTP, j.wireCluster} {
		if err := wire(); err != nil {
			return nil, err
		}
	}
	j.wireAttempts()
	return func(first ...election.Feature) supervisor.Result {
		j.logStart()
		return j.attempt(first...)
	}, nil
}

// wireTerm has what every term needs, and the features that cannot fail.
func (j *Job) wireTerm() {
	plan, identity, log := j.Plan, Identity(j.Config), j.Log.Logger
	if j.Part != nil {
		identity, log = j.Part.Identity, log.With().Str("job", j.Cron.Name).Logger()
	}
	j.election = NewElection(j.Config, identity, j.Started, log)
	j.election.About = About(j.Message)
	store, storeFeature := j.Place.ForCandidate(j.Timing, log)
	j.Place.Store = store
	j.election.Features = lock.Features{j.election.Features, storeFeature}
	plan.Store, plan.Log, plan.Election, plan.Recorders, j.attempt = j.Place.Store, log, j.election.Config, Recorders, plan.Try
	plan.StopSignal, plan.Grace, plan.YieldGrace = j.StopSignal, j.Grace, j.YieldGrace
	plan.KillAfter, plan.StopDelay, plan.Linger = j.KillAfter, j.StopDelay, j.Linger
	plan.Detach, plan.CanDetach = j.Detach, j.DetachObstacle() == "" && os.Getpid() != 1
	plan.Env = supervisor.WithVariables(j.InheritedEnv(), "LEADER_NAMESPACE="+j.Place.Namespace)
	plan.PrepareGuard = append(plan.PrepareGuard, func(candidate string, setup *protocol.Setup) {
		setup.OnParentDeath, setup.Renewer = j.standIn(config.Releaser, candidate), j.standIn(config.Renewer, candidate)
	})
	plan.Variables = append(plan.Variables, j.Nest.Variable)
	plan.During = append(plan.During, yielding.Watcher(j.election.Yields))
	plan.Observers = append(plan.Observers, unreleased.Observer(plan))
	if j.election.Queue != nil {
		plan.Place = j.election.Queue.Place
	}
	if j.Scheduled {
		plan.Variables = append(plan.Variables, ticks.PeriodVariable(j.Schedule, j.election.Period))
	} else if j.OncePer {
		periods, _ := j.ScheduleAt(j.Started)
		plan.Variables = append(plan.Variables, ticks.PeriodVariable(periods, func() time.Time { return periods.Period(j.Started) }))
	}
	if j.Slots > 0 {
		plan.Variables = append(plan.Variables, supervisor.SlotVariable)
	}
	if j.Timing.RideOut > 0 {
		plan.Peers = peering.NewCaller()
	}
	if j.MaxRun > 0 {
		plan.During = append(plan.During, maxrun.Watcher(j.MaxRun))
	}
	if len(j.Words) == 0 {
		plan.Before = append(plan.Before, holding.NoJob)
	}
	if j.RecordsRuns() {
		plan.After = append(plan.After, records.FailIfInterrupted)
	}
	if j.Warm {
		plan.Warm = &supervisor.Warm{Variables: []string{j.Nest.WarmVariable(j.Elector().Names())}, Slots: j.Slots > 0}
	}
	if j.Warm && j.Slots == 0 {
		plan.Warm.Variables = append(plan.Warm.Variables, "LEADER_LEASE="+strings.Join(j.Leases, ","))
	}
	// A schedule has its log to say what it waits for, and a warm job writes on the terminal itself.
	if j.LogFormat == logging.Text && !j.Scheduled && !j.Warm {
		waitline.Add(plan, j.Log)
	}
}

// wireAttempts wraps the attempt, from the inside out.
func (j *Job) wireAttempts() {
	trace := &recovery.File{Place: j.Place.Server + " " + j.Place.Namespace}
	if os.Getpid() == 1 {
		j.attempt = trace.EachTry(j.attempt, j.Plan)
	}
	if j.RecordsRuns() {
		j.attempt = records.Late(j.attempt, j.Plan)
	}
	if j.Scheduled {
		ticker := &ticks.Ticker{Plan: j.Plan, Scheduler: j.election.Scheduler, Taker: j.election.Taker}
		if j.Part != nil {
			ticker.Shared = &j.Part.Shared
		}
		j.attempt = ticker.Attempts(j.attempt)
	}
	if !j.Rejoin {
		j.attempt = unreleased.BeforeExit(j.attempt, j.Plan)
	}
	if j.Hold > 0 {
		j.attempt = holding.Attempts(j.attempt, j.Plan, j.Hold)
	}
	if j.Rejoin {
		j.attempt = unreleased.BeforeExit(rejoin.Attempts(j.attempt, j.Timing.Lease, j.Plan.Log), j.Plan)
	}
	if j.Slots == 0 {
		patience := supervisor.Forever
		if j.Wait != nil {
			patience = *j.Wait
		}
		j.attempt = slotname.Refuse(j.attempt, j.Plan, patience)
	}
	if os.Getpid() == 1 {
		j.attempt = trace.Recover(j.attempt, j.Plan)
	}
	if j.Place.needsLogin() && j.Part == nil {
		j.attempt = j.afterLogin(j.attempt)
	}
}

// afterLogin makes the attempt once logged in, unless a signal ends the wait.
func (j *Job) afterLogin(attempt supervisor.Attempt) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		if err := j.Plan.Interruptible(j.Place.LogIn); err != nil {
			return supervisor.ResultOf(err)
		}
		return attempt(first...)
	}
}

func (j *Job) logStart() {
	first := j.Plan.Log.Info().Str("lease", strings.Join(j.Leases, ","))
	if j.Part == nil { // A crontab says these once for all.
		first = first.Str("server", j.Place.Server).Str("namespace", j.Place.Namespace).Str("identity", j.election.Identity)
	}
	if j.listener != nil && j.Part == nil {
		first = first.Stringer("listen", j.listener.Address)
	}
	if j.Scheduled {
		first = first.Stringer("schedule", j.Schedule).Str("next", j.Schedule.Format(j.Schedule.NextStart(time.Now(), j.Delay())))
	}
	first.Msg("standing by")
	if j.NamedAfterCommand && config.Generic(j.Leases[0]) {
		j.Log.Warn().Msgf("the Lease is named %q after the command, so unrelated jobs may share it; name it with --lease", j.Leases[0])
	}
	if j.Hold > 0 && j.Identity == "" {
		j.Log.Warn().Msg("this hold is for a random identity, so no later step can resume it; name one with --identity")
	}
}

// standIn is the command line by which a guard has this binary act for a candidate: the same place and pace, and nothing else.
func (j *Job) standIn(name config.Name, candidate string) protocol.Command {
	leases := j.Elector().Names()
	if name == config.Releaser {
		leases = j.Elector().Uses() // It may have a place in the queue to give up.
	}
	// The context and the namespace are given outright, since the kubeconfig may change meanwhile.
	args := []string{string(name), "--lease=" + strings.Join(leases, ","), "--namespace=" + j.Place.Namespace}
	if cluster := j.Place.Cluster; cluster != nil && cluster.Context() != "" {
		args = append(args, "--context="+cluster.Context())
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, config.VariablePrefix) })
	return protocol.Command{Args: slices.Concat(args, j.PassOn(config.Main(name)), []string{"--", candidate}), Env: append(env, j.StoreVariable()...)}
}

// userName is the number where there is no name, as in most containers.
func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Getuid())
}

// Identity is the one that was given, or else a new one.
func Identity(c *config.Config) string {
	host, _ := os.Hostname()
	return cmp.Or(c.Identity, host+"_"+strings.ToLower(rand.Text()[:6]))
}

// About says who runs this process, and why.
func About(message string) lease.About {
	host, _ := os.Hostname()
	return lease.About{Message: message, User: userName(), Host: host}
}
