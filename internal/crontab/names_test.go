package crontab

import (
	"strings"
	"testing"
)

func TestNamesAreStoredFormat(t *testing.T) {
	for _, tt := range []struct{ text, want string }{
		{"0 3 * * * /usr/local/bin/Back_up.sh --all", "back-up.sh-cca52f"},
		{"@daily run\n@hourly run \n5 * * * * run", "run-b5004f run-b5004f-2 run-b5004f-3"},
		{"@daily run%input", "run-913f1a"},
		{"@daily $TOOL", "job-fd84e0"},
		{"@daily run\n# name: run-b5004f\n@daily other", "run-b5004f-2 run-b5004f"},
		{"#NAME :  Nightly_DB/dump now \n# More words.\nA=b\n@daily run\n@daily run", "nightly-db-dump-now run-b5004f"},
		{"# name: backup\n\n@daily run", "backup"},

		// Prose is no error.
		{"# Name: John Smith's crontab\n@daily run", "run-b5004f"},
		{"# Name: John Smith\n\n@daily run\n# Name: John Smith", "run-b5004f"},
		{"# Name: John Smith\n# name: backup\n# Name: John Smith\n@daily run", "backup"},
		{"# Name: John Smith\n@daily run\n# Name: John Smith\n@daily run", "john-smith run-b5004f"},

		// A name goes with its job when that is commented out, unless a new line replaces it.
		{"# name: backup\n#@daily dump\n\n@daily run\n# name: last\n# 0 0 * * * dump", "run-b5004f"},
		{"# name: backup\n#@daily dump\n@hourly dump", "backup"},
		{"# name: backup\n#@daily dump\n@daily run", "run-b5004f"},
		{"# name: backup\n# DISABLED 30 2 * * * dump\n@daily run", "run-b5004f"},
		{"# name: backup\n# TODO(bob): @daily dump\n@daily run", "run-b5004f"},
		{"# name: backup\n# TODO: make it faster\n@daily run", "backup"},
		{"# name: backup\n#@daily run backup\n@daily run", "run-b5004f"},
	} {
		var names []string
		for _, job := range mustParse(t, tt.text).Jobs {
			names = append(names, job.Name)
		}
		if got := strings.Join(names, " "); got != tt.want {
			t.Errorf("%q gave %s, want %s", tt.text, got, tt.want)
		}
	}
}

func TestProgramsAreStoredFormat(t *testing.T) {
	for command, want := range map[string]string{
		`cd /srv&&./run.sh secret`:                           "run.sh",
		`cd "/a; secret" 2>&1 || exit`:                       "exit",
		`test -x /secret || ( cd / && run-parts secret )`:    "run-parts",
		`/usr/bin/test -e secret && exec run`:                "run",
		`[ -f secret ] && { . ~/secret; run; }`:              "run",
		`[[ -n $A && secret == $B ]] && run`:                 "run",
		`((a && secret)) && run`:                             "",
		`A="x secret" B='y secret' C=z\ secret run`:          "run",
		`A=$(cat secret; echo ")" secret) B=(x secret) run`:  "run",
		"A=`cat secret` B=${C:-x secret} run":                "run",
		`A="$(echo "x secret")" run`:                         "run",
		`sleep $((RANDOM % 60)); "$HOME/my bin/run">/secret`: "run",
		`source x &>secret && run&>/secret`:                  "run",
		`for a in secret; do run; done`:                      "run",
		`if ! run secret; then x; fi`:                        "run",
		`sudo -u secret run`:                                 "sudo",
		`$(cat /secret)`:                                     "",
		`2>/secret run`:                                      "",
		`exec -a secret run`:                                 "",
		`case secret in x) run;; esac`:                       "",
		`cd x # ; secret`:                                    "",
		`A='x; secret`:                                       "",
	} {
		if got := programName(command); got != want {
			t.Errorf("%s gave %q, want %q", command, got, want)
		}
	}
}
