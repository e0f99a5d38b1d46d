package testscripts

import (
	"strings"
	"syscall"
	"testing"
)

// failureHook appends a line for each failure to the file "failures", and its text to "texts".
const failureHook = `--on-failure=cat >>texts; echo "$LEADER_REASON $LEADER_EXIT_CODE $LEADER_HELD" >>failures`

func (s *scene) wantFailures(want string) {
	s.Helper()
	if got := s.read("failures"); got != want {
		s.Errorf("the failures are %q, want %q", got, want)
	}
}

func TestRetriesAreSharedByAllCandidatesAndRestarts(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		m := s.monitor(nil)
		flags := longLease + " --once=v1 --retries=3 --retry-delay=0.1 --ping=" + m.url + store
		var candidates []*candidate
		for _, name := range []string{"a", "b", "c"} {
			candidates = append(candidates, s.start(name, flags, "-for=0 -exit=3", failureHook))
		}
		for _, c := range candidates {
			c.awaitExit(3)
		}
		restarted := s.start("restarted", flags, "-for=0", failureHook)
		restarted.awaitExit(3)
		s.wantError(restarted.log(), "not retried again", "leaderexec forget job v1")
		if tries := strings.Fields(s.startOrder()); len(tries) != 4 {
			s.Errorf("the tries are %q", tries)
		}

		s.wantFailures("exited 3 false\n")
		s.wantIn(s.read("texts"), "the run of v1, after 4 tries")
		if pings := m.all(); len(pings) != 2 || pings[0].RawQuery != pings[1].RawQuery {
			s.Errorf("the pings are %v", pings)
		}
		s.wantIn(s.runLine(0, "status job"+store), "has failed 4 times, and has no retries left", "leaderexec forget job v1")

		s.runLine(0, "forget job v1"+store)
		s.start("again", flags, "-for=0").awaitExit(0)
	})
}

func TestOnlyTheFinalResultOfRetriesIsReported(t *testing.T) {
	s := newScene(t)
	m := s.monitor(nil)
	said := s.runLine(0, "-q --lease=job --once-per=month --retries=5 --retry-delay=0 --ping="+m.url, failureHook,
		"-c", `echo >>tries; test "$(wc -l <tries)" = 3`)
	if said != "" || m.events() != "start 0" {
		s.Errorf("it said %q, and sent %q", said, m.events())
	}
	s.wantFailures("")
}

func TestTheLeaseIsFreeUntilARetryIsDue(t *testing.T) {
	s := newScene(t)
	const flags = longLease + " --once=v1 --retries=1 --retry-delay=1h"
	a := s.start("a", flags, "-for=0 -exit=3", failureHook)
	a.awaitLog("retry 1 of 1 is due in")
	s.runLine(0, "--lease=job --no-wait true")
	s.wantIn(s.runLine(0, "status job"), "retry 1 of 1 is due at")
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	s.wantFailures("")

	// A pause ends the retries, and a candidate that never ran the key reports that.
	b := s.start("b", flags, "-for=0", failureHook)
	b.awaitLog("retry 1 of 1 is due in")
	s.runLine(0, "pause job")
	b.awaitExit(3)
	b.neverStarted()
	s.wantError(b.log(), "a pause or a newer tick has ended its retries")
	s.wantFailures("exited 3 false\n")
	s.wantIn(s.read("texts"), "job failed on a: the command exited with status 3", "Its output is in the log of a")
}

func TestANewerTickEndsTheRetries(t *testing.T) {
	eachStore(t, func(s *scene, store string) {
		line := longLease + " --lease=job --schedule=2 --retries=3 --retry-delay=1h" + store
		for _, name := range []string{"a", "b"} {
			s.launch(name, s.command(append(strings.Fields("leaderexec --identity="+name+" "+line),
				`--on-failure=echo "$LEADER_PERIOD" >>failures`, "-c", `echo "$LEADER_PERIOD" >>tries; exit 1`)...))
		}
		s.await("three ticks are reported", func() bool { return len(strings.Fields(s.read("failures"))) >= 3 })
		failures, tries := s.read("failures"), s.read("tries")
		for tick := range strings.FieldsSeq(failures) {
			if strings.Count(failures, tick) != 1 || strings.Count(tries, tick) != 1 {
				s.Errorf("the tries are %q, and the failures %q", tries, failures)
			}
		}
	})
}

func TestATriggeredRunIsNotRetried(t *testing.T) {
	s := newScene(t)
	a := s.start("a", longLease+" --schedule=@yearly --retries=2 --retry-delay=1h", "-for=0 -exit=3", failureHook)
	s.awaitAnnotation("schedule", "yearly")
	s.runLine(3, "trigger job")
	s.awaitFile("failures", "exited 3 false\n")
	a.awaitLog("the triggered run failed")
	s.wantNotIn(s.runLine(0, "status job"), "retry")
}

func TestRetriesAreRefusedWhereTheyMakeNoSense(t *testing.T) {
	s := newScene(t)
	store := s.localStore()
	for flags, want := range map[string]string{
		"--retries=2":                                 "add --once, --once-per or --schedule",
		"--retries=2 --once=k --rerun-if=failed":      `while --rerun-if is "failed"`,
		"--retries=2 --once=k --rerun-if=never":       `while --rerun-if is "never"`,
		"--retries=2 --once=k --hold=1h":              "--hold contradict each other",
		"--retry-delay=1 --once=k":                    "add --retries",
		"--retries=1 --once=k --retry-delay=25h":      "at most 24h",
		"--ping=example.com/" + urlSecret:             "is not an HTTP address",
		"--on-failure=htp://example.com/" + urlSecret: "is not an HTTP URL",
		"--ping=https://example.com/{job}":            "the only placeholder is {lease}",
		"--linger=detach --keep-output":               "would lose its output",
		"--linger=detach --on-failure=" + urlSecret:   "would lose its output",
	} {
		said := s.runLine(125, "--lease=job "+flags+store+" true")
		s.wantError(said, want)
		s.wantNotIn(said, urlSecret)
	}
}

func TestAJobThatLeavesItsCrontabBeforeItsRetryIsReported(t *testing.T) {
	slow(t)
	s := newScene(t)
	store := s.localStore()
	settings := "LEADEREXEC_RETRIES=2\nLEADEREXEC_RETRY_DELAY=1\nLEADEREXEC_ON_FAILURE=cat >>" + s.path("texts") + "\n"
	s.write("tab", settings+"# name: job\n@every 5s cd "+s.dir+"; echo >started; until test -e go; do sleep 0.1; done; echo why; exit 3\n")
	a := s.crontab("a", store)
	s.awaitFile("started", "\n")
	s.replaceFile("tab", settings)
	a.awaitLog("the job was removed from the crontab")
	s.write("go", "")
	s.awaitFile("texts", "exited with status 3")
	s.awaitFile("texts", "why\n")
}
