package testscripts

import (
	"strings"
	"syscall"
	"testing"
)

func TestSuperseding(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		flags := longLease + store + " --supersede"
		running := s.leader("running", flags, "")
		old, frozen := s.startQueued("old", flags), s.startQueued("frozen", flags)
		old.awaitExit(123)
		s.wantIn(old.log(), "busy: superseded by frozen")
		plain := s.startQueued("plain", longLease+store)

		frozen.Signal(syscall.SIGSTOP)
		newest := s.startQueued("newest", flags)
		if len(running.signals()) > 0 {
			s.Fatal("the running job was stopped")
		}
		running.Signal(syscall.SIGTERM)
		newest.awaitExit(0)
		plain.awaitExit(0)
		frozen.Signal(syscall.SIGCONT)
		frozen.awaitExit(123)
		frozen.neverStarted()
	})
}

func TestSupersedingComparesProcessStartTimes(t *testing.T) {
	eachCase(t, map[string]bool{"the newer has landed": false, "the newer is waiting": true}, func(s *scene, held bool) {
		var holder *candidate
		if held {
			holder = s.leader("holder", longLease, "")
		}
		via := s.pluginAccess("touch started; until [ -e logged-in ]; do sleep 0.05; done", "")
		old := s.start("old", longLease+" --supersede"+via, "-for=0")
		s.await("the old one has started", func() bool { return s.exists("started") })
		newer := s.start("new", longLease+" --supersede", "-for=0")
		newer.awaitLog(map[bool]string{false: "term ended", true: "place 1"}[held])
		s.write("logged-in", "")
		old.awaitExit(123)
		if old.neverStarted(); held {
			holder.Signal(syscall.SIGTERM)
		}
		newer.awaitExit(0)
	})
}

func TestSequences(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		s.createTableAsTheLastRelease(store)
		ours := binary{s, "leaderexec", store}
		holder := s.leader("five", longLease+store+" --sequence=5", "")
		s.wantIn(ours.run(123, "--lease=job --sequence=4 true"), "superseded by five, which has the higher sequence 5")
		seven, nine := s.startQueued("seven", longLease+store+" --sequence=7"), s.startQueued("nine", longLease+store+" --sequence=9")
		seven.awaitExit(123)
		ours.run(123, "--lease=job --sequence=8 true") // It came later, and is older.
		holder.Signal(syscall.SIGTERM)
		nine.awaitExit(0)

		ours.run(0, "--lease=job --sequence=9 true")
		binary{s, lastRelease.get(), store}.run(0, "--lease=job true")
		ours.run(123, "--lease=job --sequence=1 true")
		ours.run(0, "forget job sequence")
		ours.run(0, "--lease=job --sequence=1 true")
	})
}

func TestASequenceBindsTheStepsOfAHold(t *testing.T) {
	s := newScene(t)
	step := func(want int, flags string) string {
		return s.run(want, strings.Fields("leaderexec --lease=job "+flags)...)
	}
	step(0, "--identity=new --hold=1h")
	step(0, "--identity=new --resume --sequence=20 true")
	s.wantIn(s.run(0, "leaderexec", "status", "job", "-owide"), "SEQUENCE", "20  ")
	step(123, "--sequence=19 true")

	step(0, "--identity=old --hold=1h")
	s.wantIn(step(123, "--identity=old --sequence=5 --hold=1h true"), "superseded by new")
	s.wantIn(step(123, "--identity=old --sequence=5 --resume true"), "superseded by new")
	step(0, "--identity=old --sequence=5 --resume")
	s.wantFree("job")
}
