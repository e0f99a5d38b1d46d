package testscripts

import (
	"strings"
	"syscall"
	"testing"
)

// The last release and this one meet on a Lease in every rolling update.

func TestReleasesExcludeEachOther(t *testing.T) {
	slow(t)
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		a := first.leader("a", longLease+" --message=migrating", stubbornJob)
		s.wantIn(second.run(123, "--lease=job --no-wait true"), "held by a", "migrating")
		b := second.standby("b", shortLease, stubbornJob)
		a.Signal(syscall.SIGKILL) // Its guard releases.
		b.awaitJob()
		c := first.standby("c", longLease, "")
		b.Signal(syscall.SIGSTOP) // Its Lease expires.
		c.awaitJob()
	})
}

func TestReleasesShareKeys(t *testing.T) {
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		first.run(0, "--lease=job --once=v1 true")
		first.run(1, "--lease=job --once=v2 false")
		s.wantIn(second.run(0, "--lease=job --once=v1 false"), "settled: succeeded")
		s.wantIn(second.run(1, "--lease=job --once=v2 --rerun-if=never true"), "settled: failed")

		a := first.leader("a", longLease+" --once=v3", "")
		b := second.standby("b", longLease+" --once=v3 --rerun-if=never", "")
		a.Signal(syscall.SIGKILL)
		b.awaitExit(75)
		b.neverStarted()

		second.run(0, "forget job v1")
		first.run(1, "--lease=job --once=v1 false")
		s.wantIn(second.run(0, "status job -o json"), `"key": "v1"`, `"key": "v2"`, `"outcome": "interrupted"`)
	})
}

func TestReleasesSharePeriods(t *testing.T) {
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		const period = "--lease=job --once-per=438000h " // It ends in 2069.
		first.run(0, period+"true")
		s.wantIn(second.run(0, period+"true"), "settled: succeeded")
	})
}

func TestReleasesRespectEachOthersPriority(t *testing.T) {
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		low := first.leader("low", longLease+" --priority=1 --rejoin", "")
		high := second.leader("high", longLease+" --priority=3 --preempt-after=1", "")
		low.awaitLog("yielding to priority 3")
		middle := second.standby("middle", longLease+" --priority=2", "")
		s.await("middle has bid", func() bool { return strings.Contains(s.annotations(first.store), `"priority":"2"`) })
		high.Signal(syscall.SIGTERM)
		if middle.awaitJob(); len(low.starts()) != 1 {
			s.Fatal("the lower priority went first")
		}
	})
}

func TestReleasesStepDownForEachOther(t *testing.T) {
	eachUpgradeDirection(t, func(_ *scene, first, second binary) {
		a := first.leader("a", longLease, "")
		b := second.standby("b", longLease, "")
		second.run(0, "step-down job")
		a.awaitExit(75)
		b.awaitJob()
	})
}

func TestAKeyThatIsNowRefusedCanBeForgotten(t *testing.T) {
	s := newScene(t)
	s.run(0, firstRelease.get(), "--lease=job", "--once=<nil>", "true")
	s.wantIn(s.run(0, "leaderexec", "forget", "job", "<nil>"), "may run again")
}

func TestEachReleasesStoredDataIsReadable(t *testing.T) {
	t.Parallel()
	for version, path := range map[string]string{"0.1.0": firstRelease.get(), "0.2.0": secondRelease.get(), "0.3.0": lastRelease.get()} {
		t.Run(version, func(t *testing.T) {
			eachKnownStore := eachEarlierStore
			if path == lastRelease.get() {
				eachKnownStore = eachStore
			}
			eachKnownStore(t, func(s *scene, store string) {
				old, ours := binary{s, path, store}, binary{s, "leaderexec", store}
				const period = "--lease=job --once-per=438000h true"
				old.run(0, "--lease=job --once=v1 true")
				old.run(1, "--lease=job --once=v2 --priority=7 false")
				old.run(0, period)
				s.wantIn(ours.run(0, "status job -o json"), `"transitions": 2`, `"key": "v1"`, `"outcome": "failed"`, `"key": "2019-12-20T00:00:00Z"`)
				ours.run(0, "status job --succeeded-within=1h")
				s.wantIn(ours.run(0, "--lease=job --once=v1 false"), "settled: succeeded")
				s.wantIn(ours.run(1, "--lease=job --once=v2 --rerun-if=never true"), "settled: failed")
				s.wantIn(ours.run(0, period), "settled: succeeded")
				ours.run(0, "--lease=job --no-wait true")
			})
		})
	}
}

func TestReleasesDistinguishEachOthersCommands(t *testing.T) {
	eachUpgradeDirection(t, func(s *scene, first, second binary) {
		line := "--lease=job" + halfCentury + " true "
		first.run(0, line+"backup 2026-12-31")
		second.run(0, line+"backup 2027-01-01")
		s.wantError(second.run(125, line+"vacuum"), "ran a different command")
	})
}
