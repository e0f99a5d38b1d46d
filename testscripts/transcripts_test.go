package testscripts

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// TestTranscripts runs testdata/*.txtar, each in a namespace of its own, with two further commands:
//
//	exits N COMMAND...   run it, and want exit status N
//	await PATTERN FILE   wait until the file matches
func TestTranscripts(t *testing.T) {
	t.Parallel()
	raceBinary.get()
	witnessBinary.get()
	server := sharedCluster.get()
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			namespace, err := server.NewNamespace()
			env.Vars = append(env.Vars, raceSettings(), "HOME="+env.WorkDir, "NAMESPACE="+namespace, "SERVER="+server.Address(),
				"KUBECONFIG="+env.WorkDir+"/kubeconfig")
			return errors.Join(err, server.WriteKubeconfig(env.Getenv("KUBECONFIG"), cluster.Access{Namespace: namespace}))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				err, got := ts.Exec(args[1], args[2:]...), 0
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					got, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
				// A refusal is one message, and never a stack trace.
				stderr := ts.ReadFile("stderr")
				if got >= 125 && got <= 127 && (strings.Count(stderr, " error: ") != 1 || strings.Contains(stderr, "goroutine ")) {
					ts.Fatalf("want one error message")
				}
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				pattern := regexp.MustCompile("(?m)" + args[0])
				if !rig.Await(waitTimeout, func() bool { text, _ := os.ReadFile(ts.MkAbs(args[1])); return pattern.Match(text) }) {
					ts.Fatalf("%s never matched %s", args[1], pattern)
				}
			},
		},
	})
}
