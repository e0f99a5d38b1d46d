package testscripts

import (
	"fmt"
	"testing"
)

func TestACopiedEnvironmentIsNotANestedCall(t *testing.T) {
	s := newScene(t)
	s.leader("a", longLease, "", "--on-started=env | grep ^LEADER_ >variables")
	s.run(123, "sh", "-c", `while read -r line; do export "$line"; done <variables; exec leaderexec --lease=job --no-wait witness . b`)
}

func TestAnInnerLeaderexecsJobIsStoppedOnce(t *testing.T) {
	s := newScene(t)
	a := s.launch("a", s.command(append([]string{"leaderexec", "--lease=outer", "--"}, s.witnessCommand("a", longLease, "-drain=1s")...)...))
	a.awaitJob()
	s.run(0, "leaderexec", "step-down", "outer")
	if s.wantFree("job"); fmt.Sprint(a.signals()) != "[15]" {
		s.Fatalf("the job got %v", a.signals())
	}
}
