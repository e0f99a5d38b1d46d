package term

import "time"

// Beginnings that many scripts share.
const (
	runs  = "acquired: deadlines job; started; "
	loads = "0s: job; started; "
)

var (
	warm         = Config{Warm: true, After: 1}
	warmWithStep = Config{Warm: true, Before: 1}
	warmDaemon   = Config{Warm: true, Linger: func(Exit) time.Duration { return 1<<63 - 1 }}
	delayed      = Config{StopDelay: 3 * time.Second}
	hookAndDelay = Config{StopDelay: 3 * time.Second, StoppingHook: true}
	finishesWork = Config{FinishWork: 12 * time.Second}
)

// A scenario is one term, from start to end.
type scenario struct {
	// config is completed by newMachine.
	config Config
	// script is a list of "EVENT: ACTIONS" or "EVENT", separated by semicolons. EVENT is a key of
	// events, or a duration to let pass. ACTIONS is what describe must return after it.
	script string
	// ending is the outcome's reason, result, exit status and Faulty, leaving out what is empty.
	ending string
}

var scenarios = map[string]scenario{
	// Simple runs.
	"a success": {
		script: runs + "exit-0; empty: release",
		ending: "exited succeeded 0 false",
	},
	"a failure": {
		script: runs + "exit-3; empty: release",
		ending: "exited failed 3 true",
	},
	"a command that cannot run": {
		script: "acquired: deadlines job; exit-3: release",
		ending: "exited failed 3 true",
	},
	"a job that never started": {
		script: "acquired: deadlines job; cannot-start: release",
		ending: "exited 127 true",
	},
	"a standby that gives up": {
		script: "gave-up: release",
		ending: "0 false",
	},
	"a signal to a standby": {
		script: "HUP: release; acquired",
		ending: "129 false",
	},

	// Requests to stop.
	"a drain": {
		script: runs + "TERM: forward; 14s; 1s: everyone; 4s; exit-0: stop-within-16s; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a drain that is too long": {
		script: runs + "TERM: forward; 20s: stop kill; stopped: stop; empty: release",
		ending: "signal interrupted 137 false",
	},
	"a drain that is lost": {
		script: runs + "TERM: forward; overdue: stop; stopped: stop; empty: release",
		ending: "lost interrupted 75 true",
	},
	"death by a forwarded HUP": {
		script: runs + "HUP: forward; died-of-HUP: stop; empty: release",
		ending: "exited interrupted 129 false",
	},
	"a second request is passed on": {
		script: runs + "TERM: forward; TERM: forward; exit-0: stop-within-16s; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a request that the command has had": {
		config: hookAndDelay,
		script: runs + "TERM-to-group; 14s; exit-0: stop-within-16s; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a request that the command may have had": {
		config: hookAndDelay,
		script: runs + "TERM-to-ours; 9s; 1s: forward; exit-0: stop-within-16s; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a request after the stop signal": {
		script: runs + "end: stop; TERM; stopped: stop; empty: release",
		ending: "feature interrupted 75 false",
	},

	// Yields and wind-downs.
	"a yield": {
		script: runs + "yield: stop-within-16s; stopped: stop-within-16s; empty: release",
		ending: "yield interrupted 75 false",
	},
	"a wind-down": {
		config: hookAndDelay,
		script: runs + "TERM: stopping-hook; 2s; hook-done; 2s; 1s: forward; exit-0: stop-within-16s; " +
			"empty: release",
		ending: "signal interrupted 0 false",
	},
	"a wind-down gets half the time": {
		config: hookAndDelay,
		script: runs + "TERM: stopping-hook; 9s; 1s: kill-hook forward; hook-done; exit-0: stop-within-16s; " +
			"empty: release",
		ending: "signal interrupted 0 false",
	},
	"a yield's wind-down gets half the time": {
		config: hookAndDelay,
		script: runs + "yield: stopping-hook; 7s; hook-done; 1s: stop-within-8s; stopped: stop-within-8s; " +
			"empty: release",
		ending: "yield interrupted 75 false",
	},
	"a second request ends the stop delay": {
		config: delayed,
		script: runs + "TERM; TERM: forward; exit-0: stop-within-16s; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a job ends during the stop delay": {
		config: delayed,
		script: runs + "TERM; exit-0; empty: release",
		ending: "exited succeeded 0 false",
	},
	"leftovers do not outlast the stop delay": {
		config: delayed,
		script: runs + "TERM; exit-0; 3s: stop; leftovers; empty: release",
		ending: "signal interrupted 0 false",
	},
	"a job that the hook has stopped": {
		config: hookAndDelay,
		script: runs + "yield: stopping-hook; exit-0: kill-hook stop; empty: release",
		ending: "yield interrupted 75 false",
	},
	"a loss ends the wind-down": {
		config: hookAndDelay,
		script: runs + "TERM: stopping-hook; overdue: kill-hook stop; stopped: stop; empty: release",
		ending: "lost interrupted 75 true",
	},
	"no wind-down for a failure": {
		config: hookAndDelay,
		script: runs + "end: stop; stopped: stop; empty: release",
		ending: "feature interrupted 75 false",
	},

	// Leftovers that may be work.
	"busy leftovers finish": {
		config: finishesWork,
		script: runs + "exit-0; 5s: survey; busy; 5s: survey; busy; 1s; empty: release",
		ending: "exited succeeded 0 false",
	},
	"busy leftovers have a time limit": {
		config: finishesWork,
		script: runs + "exit-0; 5s: survey; busy; 5s: survey; busy; 2s: survey; busy: stop; empty: release",
		ending: "exited failed 75 true",
	},
	"idle leftovers fail a run": {
		config: finishesWork,
		script: runs + "exit-0; 5s: survey; idle: stop; leftovers; empty: release",
		ending: "exited failed 75 true",
	},
	"idle daemons do not fail a run": {
		config: finishesWork,
		script: runs + "exit-0; 5s: survey; only-daemons: stop; leftovers; empty: release",
		ending: "exited succeeded 0 false",
	},
	"a request stops leftovers": {
		config: finishesWork,
		script: runs + "exit-0; TERM: stop; leftovers; empty: release",
		ending: "signal interrupted 75 false",
	},

	// Competing reasons.
	"the first reason stands": {
		script: runs + "end: stop; overdue; stopped: stop; empty: release",
		ending: "feature interrupted 75 false",
	},
	"an exit overtakes the end": {
		script: runs + "end: stop; exit-0: stop; empty: release",
		ending: "exited succeeded 0 false",
	},
	"an exit that leaves work does not overtake the end": {
		script: runs + "end: stop; exit-0: stop; leftovers; empty: release",
		ending: "feature interrupted 75 false",
	},
	"a kill is reported before the deadline is": {
		script: runs + "stopped: stop; empty: release",
		ending: "lost interrupted 75 true",
	},

	// Lingering.
	"lingering runs out": {
		script: runs + "exit-0; 4s; 1s: stop; leftovers; 1h; empty: release",
		ending: "exited succeeded 0 false",
	},
	"lingering is ended": {
		script: runs + "exit-0; HUP; TERM: stop; leftovers; empty: release",
		ending: "signal interrupted 0 false",
	},
	"lingering is lost": {
		script: runs + "exit-0; lease-lost: deadlines stop; leftovers; empty: release",
		ending: "lost interrupted 75 true",
	},
	"lingering was over already": {
		script: runs + "exit-0; end: stop; empty: release",
		ending: "exited succeeded 0 false",
	},

	// Losing the Lease or the guard.
	"lost before the start": {
		script: "lease-lost: deadlines release",
		ending: "lost 75 true",
	},
	"too late for the guard": {
		script: "acquired: deadlines job; too-late: stop release",
		ending: "lost 75 true",
	},
	"the guard dies": {
		script: runs + "guard-died: stop release",
		ending: "lost interrupted 75 true",
	},
	"a standby's guard dies": {
		script: "guard-died; acquired: deadlines job; started; exit-0; empty: release",
		ending: "exited succeeded 0 false",
	},

	// Unkillable processes.
	"what cannot be killed is waited for": {
		script: runs + "end: stop; unkillable; stopped: stop; 24h; empty: release",
		ending: "feature interrupted 75 false",
	},
	"PID 1 exits instead of waiting": {
		config: Config{Init: true},
		script: runs + "TERM: forward; 20s: stop kill; unkillable; stopped; empty",
		ending: "signal interrupted 137 false",
	},

	// Steps and hooks.
	"a hook's leftovers join the job": {
		config: Config{Before: 1},
		script: "acquired: deadlines before; hook: start-hook; started; exit-0: hook-ended; " +
			"step-ended: job; started; exit-3; 5s: stop; empty: release",
		ending: "exited failed 3 true",
	},
	"a signal during a hook": {
		config: Config{Before: 2},
		script: "acquired: deadlines before; hook: start-hook; started; TERM: stop; stopped: hook-ended; " +
			"empty; step-ended: release",
		ending: "signal interrupted 143 false",
	},
	"a hook that hangs": {
		config: Config{Before: 1},
		script: "acquired: deadlines before; hook: start-hook; started; 30s: kill; " +
			"stopped: hook-timed-out; end: stop; step-ended; empty: release",
		ending: "feature interrupted 75 false",
	},
	"a hook after the job": {
		config: Config{After: 1},
		script: runs + "exit-0; empty: after; hook: start-hook; started; release-early; exit-3: stop; " +
			"empty: hook-ended; step-ended: release",
		ending: "exited succeeded 0 false",
	},
	"no hook runs under a lost term": {
		config: Config{After: 1},
		script: runs + "overdue: stop; stopped: stop; empty: after; hook: hook-too-late; release-early: release; " +
			"step-ended: release",
		ending: "lost interrupted 75 true",
	},
	"no hook runs after an early release": {
		config: Config{After: 1},
		script: runs + "exit-0; empty: after; release-early: release; hook: hook-too-late; step-ended: release",
		ending: "exited succeeded 0 false",
	},

	// Warm jobs.
	"a warm job is activated": {
		config: warm,
		script: loads + "acquired: deadlines activate; activated; exit-0; empty: after; step-ended: release",
		ending: "exited succeeded 0 false",
	},
	"a warm job is activated only once it has started": {
		config: warm,
		script: "acquired: deadlines job; exit-3: close-pipe after; step-ended: release",
		ending: "exited 3 true",
	},
	"an activation comes too late": {
		config: warm,
		script: loads + "acquired: deadlines activate; overdue: stop; stopped: stop; empty: after; " +
			"step-ended: release",
		ending: "lost 75 true",
	},
	"a warm standby exits": {
		config: warm,
		script: loads + "exit-3: close-pipe release; acquired; empty: release",
		ending: "exited 3 true",
	},
	"a warm standby drains": {
		config: warm,
		script: loads + "HUP: forward; TERM: forward close-pipe release; acquired; exit-0: stop-within-16s; " +
			"empty: release",
		ending: "signal 0 false",
	},
	"a warm standby gives up": {
		config: warm,
		script: loads + "gave-up: stop close-pipe release; stopped: stop; empty: release",
		ending: "0 false",
	},
	"a warm standby is ended": {
		config: warm,
		script: loads + "end: stop close-pipe release; stopped: stop; empty: release",
		ending: "feature 75 false",
	},
	"a warm standby's guard dies": {
		config: warm,
		script: loads + "guard-died: stop close-pipe release release",
		ending: "lost interrupted 75 true",
	},
	"a signal before a warm job": {
		config: warm,
		script: "TERM: release",
		ending: "143 false",
	},
	"a hook alongside a warm job": {
		config: warmWithStep,
		script: loads + "acquired: deadlines before; hook: start-hook; started; hook-exit: hook-ended; " +
			"step-ended: activate; activated; exit-3; empty: release",
		ending: "exited failed 3 true",
	},
	"a signal during a hook alongside a warm job": {
		config: warmWithStep,
		script: loads + "acquired: deadlines before; hook: start-hook; started; TERM: stop close-pipe; " +
			"stopped: stop; hook-exit: hook-ended; step-ended; empty: release",
		ending: "signal interrupted 137 false",
	},
	"a hook alongside a warm job hangs": {
		config: warmWithStep,
		script: loads + "acquired: deadlines before; hook: start-hook; 30s: hook-timed-out; " +
			"end: stop close-pipe; step-ended; stopped: stop; empty; started; hook-exit; " +
			"empty: release",
		ending: "feature interrupted 75 false",
	},
	"a warm daemon is activated": {
		config: warmDaemon,
		script: loads + "exit-0; 1h; acquired: deadlines activate; activated; 1s; empty: release",
		ending: "exited succeeded 0 false",
	},
	"a warm daemon ends": {
		config: warmDaemon,
		script: loads + "exit-0; empty: close-pipe release release",
		ending: "exited 0 false",
	},
	"a warm daemon is stopped": {
		config: warmDaemon,
		script: loads + "exit-0; HUP; TERM: stop close-pipe release; empty: release",
		ending: "signal 0 false",
	},
}
