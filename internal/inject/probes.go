package inject

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"

	"leaderexec/lock/feature/rollout"
)

// A checkKind is one of leaderexec's two checks. Its value starts the names of that check's flags.
type checkKind string

const (
	healthCheck checkKind = "health"
	readyCheck  checkKind = "ready"
)

func (k checkKind) urlFlag() string { return string(k) + "-url" }
func (k checkKind) cmdFlag() string { return string(k) + "-cmd" }

func (in *injection) userGaveCheck(kind checkKind) bool {
	return in.userGave(kind.urlFlag(), kind.cmdFlag())
}

// carryOverProbes turns the container's probes into leaderexec's checks. If the kubelet kept
// running them, they would fail on a standby, where the program does not run.
func (in *injection) carryOverProbes(context.Context) error {
	liveness := in.container.LivenessProbe
	startup := in.container.StartupProbe
	readiness := in.container.ReadinessProbe
	readinessField := "readinessProbe"
	if readiness == nil && startup != nil && !sameAction(startup, liveness) {
		// The startupProbe cannot be the health check: that could end a term long after the
		// kubelet would have stopped running it.
		readiness = startup
		readinessField = "startupProbe"
	}

	if err := in.carryOverCheck(liveness, "livenessProbe", healthCheck); err != nil {
		return err
	}
	if err := in.carryOverCheck(readiness, readinessField, readyCheck); err != nil {
		return err
	}
	if startup != nil {
		in.warnAboutStartupProbe(startup, liveness, readiness)
	}
	in.chooseHealthInterval(liveness, readiness)
	if liveness != nil && liveness.failureThreshold() != in.userConfig.Health.Retries {
		in.choose("health-retries", strconv.Itoa(liveness.failureThreshold()))
	}
	in.chooseReadyTiming(readiness)
	in.chooseStartPeriod(liveness, startup)

	// addOwnProbes replaces the other two probes.
	in.unset(in.containerPath.To("startupProbe"))
	return nil
}

// sameAction reports whether both probes exist, and differ at most in their timing.
func sameAction(a, b *probe) bool {
	return a != nil && b != nil && reflect.DeepEqual(a.handler, b.handler)
}

// carryOverCheck turns a probe, which may be nil, into a flag. field is its key in the container.
func (in *injection) carryOverCheck(p *probe, field string, kind checkKind) error {
	if p == nil || in.userGaveCheck(kind) {
		return nil
	}
	value, err := in.convertHandler(p.handler)
	if err != nil {
		return fmt.Errorf("its %s %w; or give --%s or --%s in its place", field, err, kind.urlFlag(), kind.cmdFlag())
	}
	flag := kind.urlFlag()
	if p.Exec != nil {
		flag = kind.cmdFlag()
	}
	in.choose(flag, value)
	if p.HTTPGet != nil {
		for _, h := range p.HTTPGet.HTTPHeaders {
			// The kubelet expands variables in a command, but not in a probe's headers.
			in.choose(string(kind)+"-header", escapeVariables([]string{h.Name + ": " + h.Value})[0])
		}
	}
	in.report("its %s is now --%s", field, flag)
	return nil
}

// chooseReadyTiming carries over the period and the threshold of the probe that has become the ready check.
func (in *injection) chooseReadyTiming(p *probe) {
	if p == nil || in.userGaveCheck(readyCheck) || in.keepsOldImage() {
		return
	}
	if p.period() != 1 {
		in.choose("ready-interval", formatSeconds(p.period()))
	}
	if p.failureThreshold() != 1 {
		in.choose("ready-retries", strconv.Itoa(p.failureThreshold()))
	}
	if p.SuccessThreshold > 1 {
		in.warn("its readinessProbe's successThreshold is not kept, so one check that passes makes it ready")
	}
}

func (in *injection) warnAboutStartupProbe(startup, liveness, readiness *probe) {
	if !sameAction(startup, liveness) && !sameAction(startup, readiness) {
		in.warn("only the timing of its startupProbe is kept, " +
			"so its readinessProbe must fail until the program has started")
	}
	if liveness == nil && !in.userGaveCheck(healthCheck) {
		in.warn("with a startupProbe and no livenessProbe, a program that never starts stays unready " +
			"and is not restarted; give --health-url for that")
	}
}

// chooseHealthInterval sets --health-interval. That flag is also the timeout of both checks, so it
// must be at least the timeout of each probe.
func (in *injection) chooseHealthInterval(liveness, readiness *probe) {
	configured := ceilSeconds(in.userConfig.Health.Interval)
	interval := configured
	if liveness != nil {
		interval = cmp.Or(max(liveness.period(), liveness.TimeoutSeconds), configured)
	}
	if readiness != nil && readiness.TimeoutSeconds > interval {
		interval = readiness.TimeoutSeconds
		if liveness != nil && !in.userGave("health-interval") {
			in.warn("its livenessProbe now runs every %d s, since that is also the time limit of its "+
				"readinessProbe; give --health-interval to shorten both", interval)
		}
	}
	if interval != configured {
		in.choose("health-interval", formatSeconds(interval))
	}
}

// chooseStartPeriod sets --health-start-period to all the time that the kubelet would allow for
// starting. A long period costs nothing, because a success within it is noticed immediately.
func (in *injection) chooseStartPeriod(liveness, startup *probe) {
	// Even without a health check, the start period is the minimum time that a new revision gets to
	// become ready. But a program that runs to completion has no revisions.
	hasHealthCheck := liveness != nil || in.userGaveCheck(healthCheck)
	if !hasHealthCheck && in.runsToCompletion {
		return
	}
	period := 0
	if liveness != nil {
		period += liveness.InitialDelaySeconds + liveness.period()*liveness.failureThreshold()
	}
	if startup != nil {
		perProbe := max(startup.period(), startup.TimeoutSeconds)
		period += startup.InitialDelaySeconds + perProbe*startup.failureThreshold()
	}
	// The default ready timeout follows the start period. --ready-timeout would instead replace that default,
	// which also grows with the time that the last release needed.
	readiness := in.container.ReadinessProbe
	if readiness != nil && readiness.InitialDelaySeconds > 0 && !in.runsToCompletion {
		period = max(period, ceilSeconds(rollout.MinReadyTimeout)) + readiness.InitialDelaySeconds
	}
	if period != 0 && period != ceilSeconds(in.userConfig.Health.StartPeriod) {
		in.choose("health-start-period", formatSeconds(period))
	}
}
