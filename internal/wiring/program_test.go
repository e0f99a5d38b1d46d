package wiring

import "testing"

func TestOnlyALineWithOneProgramIsRunWithExec(t *testing.T) {
	for line, want := range map[string]bool{
		"sleep 1": true, `sleep "$PAUSE" >out 2>&1`: true, "./missing >out": true,
		"sleep 1; sleep 2": false, "sleep 1 | cat": false, "sleep 1 && true": false, "sleep 1 &": false, "sleep 1\nsleep 2": false,
		"A=b sleep 1": false, "echo hi": false, "exit 3": false, "exec sleep 1": false, ">out sleep 1": false, "$PROGRAM": false, "": false,
	} {
		if _, got := simpleCommand(line); got != want {
			t.Errorf("%q is simple: %v", line, got)
		}
	}
}
