package inject

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
)

// rideOutHint is a YAML comment that offers --ride-out to a program that runs to completion.
const rideOutHint = "- --ride-out=auto # Survives an outage of the API server, " +
	"but a killed run keeps the Lease about as long as it had run."

// writeCommand puts "leaderexec FLAGS --" in front of the container's command. The existing words
// keep their comments.
func (in *injection) writeCommand(context.Context) error {
	all := in.allFlags()
	finalConfig, err := config.ParseForPod(all, false)
	if err != nil {
		return err
	}
	if err := finalConfig.NameLeases(); err != nil {
		return err
	}
	in.finalConfig = finalConfig

	words := documents.From(slices.Concat([]string{binaryPath}, all, []string{"--"})).Content
	if in.runsToCompletion && !in.userGave("ride-out") {
		separator := words[len(words)-1]
		separator.HeadComment = rideOutHint
	}
	if in.record.EntrypointCopied {
		words = append(words, documents.From(escapeVariables(in.record.Entrypoint)).Content...)
	}
	path := in.containerPath.To("command")
	documents.Prepend(in.target.Root, path, words...)
	in.get(path).Style = 0 // One word on each line, even if the list was in brackets.

	in.reportCommand(all)
	return nil
}

// reportCommand puts a summary before all other changes. It omits the flags' values, which may
// contain secrets.
func (in *injection) reportCommand(all flags) {
	var names []string
	for _, flag := range all[1:] { // The first is --lease.
		names = append(names, "--"+flagName(flag))
	}
	summary := fmt.Sprintf("%s: container %s runs under Lease %s, with %s",
		in.target, in.container.Name, strings.Join(in.finalConfig.Leases, ", "), strings.Join(names, " "))
	in.result.Changes = slices.Insert(in.result.Changes, in.firstChange, summary)
}

// splitCommand divides "BINARY FLAGS... -- PROGRAM...". It fails if no "--" follows the first word.
func splitCommand(command []string) (binary string, ownFlags flags, program []string, ok bool) {
	separator := slices.Index(command, "--")
	if separator < 1 {
		return "", nil, nil, false
	}
	return command[0], command[1:separator], command[separator+1:], true
}

// undoCommand removes what writeCommand has added, and saves the user's flags. A flag that someone
// has added or edited by hand counts as the user's.
func (in *injection) undoCommand() error {
	binary, ownFlags, program, ok := splitCommand(in.container.Command)
	isNotAFlag := func(word string) bool { return !strings.HasPrefix(word, "--") }
	if !ok || binary != binaryPath || slices.ContainsFunc(ownFlags, isNotAFlag) {
		return fmt.Errorf(`its command no longer has the form "%s --FLAG=VALUE... -- PROGRAM"; `+
			"fix that, or start from the plain manifests", binaryPath)
	}
	in.earlierUserFlags = filter(ownFlags, func(flag string) bool {
		return !slices.Contains(in.earlier.ChosenFlags, flag)
	})

	path := in.containerPath.To("command")
	isCopiedEntrypoint := in.earlier.EntrypointCopied && slices.Equal(program, escapeVariables(in.earlier.Entrypoint))
	if len(program) == 0 || isCopiedEntrypoint {
		documents.Delete(in.target.Root, path)
		return nil
	}
	list := in.get(path)
	list.Content = list.Content[len(list.Content)-len(program):]

	// A container with a command does not get the image's CMD. So if CMD was copied to args, keep it.
	in.earlier.Replaced = slices.DeleteFunc(in.earlier.Replaced, func(r replacement) bool {
		return r.At == in.locationOf(in.containerPath.To("args"))
	})
	return nil
}
