// Package tools gives a test the programs that scripts/tools fetches.
package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Use fetches the groups if they are missing, and puts them in this process's environment.
func Use(groups ...string) error {
	_, source, _, _ := runtime.Caller(0)
	script := filepath.Join(source, "..", "..", "..", "scripts", "tools")
	cmd := exec.Command("bash", append([]string{"-ec", `exports=$("$0" "$@"); eval "$exports"; env -0`, script}, groups...)...)
	cmd.Stderr = os.Stderr
	env, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("scripts/tools cannot fetch the %s: %w", strings.Join(groups, " and "), err)
	}
	for entry := range strings.SplitSeq(string(env), "\x00") {
		if name, value, found := strings.Cut(entry, "="); found {
			if err := os.Setenv(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}
