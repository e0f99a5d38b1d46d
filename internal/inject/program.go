package inject

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

// initSystems are the entry points of s6-overlay and systemd, which work only as PID 1.
var initSystems = []string{"/init", "/sbin/init", "/usr/sbin/init", "/lib/systemd/systemd", "/usr/lib/systemd/systemd"}

// carryOverProgram finds out how the container starts and stops its program, since leaderexec must
// do the same. It follows Kubernetes: the container's args replace the image's CMD, and its command
// replaces both ENTRYPOINT and CMD.
func (in *injection) carryOverProgram(ctx context.Context) error {
	if !in.hasOwnCommand() || !in.knowsStopSignal() {
		program, err := in.findProgram(ctx)
		if err != nil {
			return err
		}
		in.record.Image = in.container.Image
		in.record.Program = program
	}

	stopSignal := cmp.Or(in.container.Lifecycle.StopSignal, in.record.StopSignal)
	in.choose("stop-signal", strings.TrimPrefix(stopSignal, "SIG"))

	if in.hasOwnCommand() {
		in.record.Entrypoint = nil
		in.record.Cmd = nil
		return nil
	}
	return in.copyImageCommand()
}

func (in *injection) hasOwnCommand() bool { return len(in.container.Command) > 0 }

// knowsStopSignal reports whether the stop signal is known without the image's STOPSIGNAL.
func (in *injection) knowsStopSignal() bool {
	return in.userGave("stop-signal") || in.container.Lifecycle.StopSignal != ""
}

// copyImageCommand prepares for the container to get a command, which makes Kubernetes ignore the
// image's ENTRYPOINT and CMD. It copies CMD to args, and marks ENTRYPOINT for writeCommand.
func (in *injection) copyImageCommand() error {
	c := in.container
	in.record.EntrypointCopied = true
	in.result.copiedImagePaths[in.target] = in.containerPath.To("image")

	args := c.Args
	if len(args) == 0 && len(in.record.Cmd) > 0 {
		args = in.record.Cmd
		in.set(in.containerPath.To("args"), documents.Inline(documents.From(escapeVariables(args))))
	}

	words := slices.Concat(in.record.Entrypoint, args)
	if len(words) == 0 {
		return fmt.Errorf("image %s has no ENTRYPOINT or CMD; give container %s a command", c.Image, c.Name)
	}
	if slices.Contains(initSystems, words[0]) {
		return fmt.Errorf("image %s starts %s, and s6-overlay and systemd work only as PID 1; "+
			"give container %s the program itself as its command", c.Image, words[0], c.Name)
	}
	return nil
}

// findProgram gets the image's settings from --entrypoint, the earlier record or the registry.
func (in *injection) findProgram(ctx context.Context) (registry.Program, error) {
	if in.request.Entrypoint != "" {
		return in.parseEntrypointFlag()
	}
	image := in.container.Image
	// The record has ENTRYPOINT and CMD only if they were copied. Otherwise it has just STOPSIGNAL.
	recordSuffices := in.earlier.EntrypointCopied || in.hasOwnCommand()
	if in.earlier.Image == image && recordSuffices {
		return in.earlier.Program, nil
	}

	program, err := in.request.LookUp(ctx, image)
	switch {
	case err == nil:
		return program, nil
	case in.hasOwnCommand():
		return registry.Program{}, fmt.Errorf("cannot read the STOPSIGNAL of image %s: %w. To skip the lookup, "+
			"give --stop-signal, which is TERM for most images", image, err)
	default:
		return registry.Program{}, fmt.Errorf("cannot read the ENTRYPOINT of image %s: %w. To skip the lookup, "+
			"give --entrypoint and --stop-signal", image, err)
	}
}

// parseEntrypointFlag reads --entrypoint, which is a JSON array or object. Its errors never quote
// the value, because a command may contain a password.
func (in *injection) parseEntrypointFlag() (registry.Program, error) {
	const objectForm = `{"Entrypoint": ["server"], "Cmd": ["--port=80"]}`
	text := []byte(in.request.Entrypoint)

	var program registry.Program
	arrayErr := json.Unmarshal(text, &program.Entrypoint)
	isArray := arrayErr == nil
	if !isArray {
		if err := json.Unmarshal(text, &program); err != nil {
			return registry.Program{}, errors.New("--entrypoint is not JSON of the right form; " +
				`write it like ["server", "--port=80"] or ` + objectForm)
		}
	}

	argsReplaceCmd := len(in.container.Args) > 0 && !in.hasOwnCommand()
	mayIncludeCmd := isArray && len(program.Entrypoint) > 1
	if argsReplaceCmd && mayIncludeCmd {
		return registry.Program{}, errors.New("the container's args replace CMD, " +
			"and --entrypoint does not say which words are that; write it like " + objectForm)
	}
	if program.StopSignal == "" && !in.knowsStopSignal() {
		return registry.Program{}, errors.New("--entrypoint needs --stop-signal; " +
			"give the image's STOPSIGNAL, which is TERM for most")
	}
	return program.Normalized(), nil
}

// escapeVariables protects words that move into a container's command or args from elsewhere. There
// the kubelet would expand $(NAME), and reduce $$ to $.
func escapeVariables(words []string) []string {
	var escaped []string
	for _, word := range words {
		if strings.Contains(word, "$(") || strings.Contains(word, "$$") {
			word = strings.ReplaceAll(word, "$", "$$")
		}
		escaped = append(escaped, word)
	}
	return escaped
}
