package help

import (
	"strings"
	"testing"
)

func TestCompletionScripts(t *testing.T) {
	for _, tt := range []struct{ shell, want string }{
		{"bash", "status/--output|status/-o) offer='table wide json' ;;"},
		{"bash", "inject/--output|inject/-o) offer='yaml kustomize' ;;"},
		{" Bash ", "*/--crontab) files=1 ;;"},
		{"zsh", "'completion'/*) offer='bash zsh fish' ;;"},
		{"zsh", "for ((i = 2; i < CURRENT && job == 0; i++)); do"},
		{"fish", "-l log-format -d 'The format of log lines.' -x -a 'text json'\n"},
		{"fish", `-f -a inject -d 'Add leaderexec to a workload\'s manifests`},
	} {
		script, err := Completion(tt.shell)
		if err != nil || !strings.Contains(script, tt.want) {
			t.Errorf("the script for %q lacks %q (error: %v)", tt.shell, tt.want, err)
		}
	}
	if _, err := Completion("csh"); err == nil {
		t.Error("an unknown shell is accepted")
	}
}
