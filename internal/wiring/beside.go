package wiring

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"

	"leaderexec/internal/config"
	"leaderexec/lock/feature/peering"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/health"
	"leaderexec/supervisor/feature/hooks"
	"leaderexec/supervisor/feature/observe"
	"leaderexec/supervisor/guard/tree"
)

// What runs beside the job: checks, hooks and observers.

func (j *Job) wireChecks() error {
	plan, condition := j.Plan, &health.Condition{Observers: &j.Plan.Observers}
	alive, ready := j.Health, health.Readiness{Condition: condition, Limit: j.Health.Interval}
	alive.Condition = condition
	var aliveErr, readyErr error
	alive.Checks, aliveErr = j.checks("health-cmd", j.HealthCommand, j.HealthURL)
	ready.Checks, readyErr = j.checks("ready-cmd", j.ReadyCommand, j.ReadyURL)
	fromLaunch := &plan.During
	if j.Warm {
		fromLaunch = &plan.Warm.During
		*fromLaunch = append(*fromLaunch, condition.KeepGate(len(alive.Checks) > 0))
	}
	if len(alive.Checks) > 0 {
		*fromLaunch = append(*fromLaunch, alive.During)
	}
	if len(ready.Checks) > 0 {
		plan.During = append(plan.During, ready.During)
	}
	if revision := j.election.Revision; revision != nil {
		proof := health.Proof{Condition: condition, Revision: revision, After: j.ProveAfter, Health: alive.Checks, Ready: ready.Checks, Limit: alive.Interval}
		plan.During, plan.Unready = append(plan.During, proof.During), revision.Unready
	}
	if deadline := j.election.Deadline; deadline != nil {
		timeout := health.ReadyTimeout{Condition: condition, Deadline: deadline, Remedy: j.readyTimeoutRemedy()}
		plan.During = append(plan.During, timeout.During)
	}
	j.attempt = condition.EachTry(j.attempt, len(alive.Checks) > 0, len(ready.Checks) > 0, j.Warm)
	return cmp.Or(aliveErr, readyErr)
}

func (j *Job) readyTimeoutRemedy() string {
	const raise = "if the job only needs longer, raise that flag"
	if j.Revision == "" {
		return raise
	}
	return fmt.Sprintf("%s. To give this revision another trial, use: leaderexec forget %s %s", raise, j.Leases[0], j.Revision)
}

// checks makes those of a pair of flags.
func (j *Job) checks(option string, command config.Hook, address *url.URL) (checks health.Checks, err error) {
	if command.Words != nil {
		program, err := j.findHook(option, command)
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

func (j *Job) wireHooks() (failure error) {
	plan := j.Plan
	find := func(option string, hook config.Hook) supervisor.Program {
		program, err := j.findHook(option, hook)
		failure = cmp.Or(failure, err)
		return program
	}
	if j.OnStarted.IsSet() {
		plan.Before = append(plan.Before, hooks.OnStarted(find("on-started", j.OnStarted), j.HookTimeout))
	}
	if j.OnStopping.IsSet() {
		plan.OnStopping = hooks.OnStopping(find("on-stopping", j.OnStopping), j.HookTimeout)
	}
	if j.OnStopped.IsSet() && j.RecordsRuns() {
		plan.After = append(plan.After, supervisor.RecordOutcome)
	}
	if j.OnStopped.IsSet() {
		plan.After = append(plan.After, hooks.OnStopped(find("on-stopped", j.OnStopped), j.HookTimeout))
	}
	if j.OnNewLeader.IsSet() {
		plan.Observers = append(plan.Observers, hooks.OnNewLeader(plan, find("on-new-leader", j.OnNewLeader), j.HookTimeout, j.Slots > 0))
	}
	return failure
}

// findHook has this binary fetch a URL, so that such a hook has the time limit and the promise of any other.
func (j *Job) findHook(option string, hook config.Hook) (supervisor.Program, error) {
	if hook.Address != nil {
		return supervisor.Program{
			Path: tree.Self(), Args: []string{string(config.Fetcher), "--log-format=" + string(j.LogFormat)},
			Env: []string{hooks.AddressVariable + "=" + hook.Address.String()},
		}, nil
	}
	program, _, err := findProgram(hook.Words)
	if err != nil && hook.Words[0] == "sh" {
		err = errors.New(`"sh" not found; where there is no shell, give a URL or a JSON array of words, like ["notify", "--up"]`)
	}
	if err != nil {
		return program, fmt.Errorf("%s: %w", j.Source(option), err)
	}
	return program, nil
}

// A Listener serves --listen.
type Listener struct {
	*observe.Server
	// desk adds the route for peers, when a job first needs that.
	desk func() *peering.Desk
}

// Listen binds the address now. Several is for a crontab.
func Listen(address, identity string, several bool) (*Listener, error) {
	server, err := observe.Listen(address, identity, several)
	return &Listener{server, sync.OnceValue(func() *peering.Desk {
		desk := peering.NewDesk(server.Promise)
		server.Routes.Handle("POST "+peering.Route, desk)
		return desk
	})}, err
}

func (j *Job) wireHTTP() (err error) {
	if j.Listen == "" {
		return nil
	} else if j.Part != nil {
		j.listener = j.Part.Listener
	} else if j.listener, err = Listen(j.Listen, j.election.Identity, false); err != nil {
		return err
	}
	if standby := j.election.Standby; standby != nil {
		desk := j.listener.desk()
		standby.Contact = func() (address, key string) { return j.advertised(), desk.Key }
	}
	j.Plan.Observers = append(j.Plan.Observers, j.listener.Observer(j.Plan))
	return nil
}

// advertised is where other candidates reach --listen. Call it only once the Lease has been read.
func (j *Job) advertised() string {
	bound, host := j.listener.Address.(*net.TCPAddr), j.Advertise.Host
	if host == "" && bound.IP.IsUnspecified() {
		host = j.Place.ownAddress()
	}
	return net.JoinHostPort(cmp.Or(host, bound.IP.String()), cmp.Or(j.Advertise.Port, strconv.Itoa(bound.Port)))
}

func (j *Job) wireCluster() error {
	if j.PodLabel.Key == "" && !j.Events {
		return nil
	}
	connection, err := j.Place.Cluster.Connect()
	if err != nil {
		return err
	}
	plan, api := j.Plan, observe.API{Connection: connection, Namespace: j.Place.Namespace}
	if j.PodLabel.Key != "" {
		pod, err := config.ObjectName(cmp.Or(j.PodName, j.election.About.Host))
		if err != nil {
			return fmt.Errorf("the host name cannot be a pod's, so give --pod-name: %w", err)
		}
		label := observe.PodLabel{API: api, Pod: pod, Key: j.PodLabel.Key, Value: j.PodLabel.Value, Recheck: j.Timing.Lease, Log: plan.Log}
		plan.Observers = append(plan.Observers, label.Observer())
	}
	if j.Events {
		plan.Observers = append(plan.Observers, observe.Events{API: api, Identity: j.election.Identity, Log: plan.Log}.Observer())
	}
	return nil
}
