package inject

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/internal/documents"
	"leaderexec/internal/registry"
)

// flags are words like --name or --name=value.
type flags []string

func nameOf(flag string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	return name
}

func (f flags) find(name string) string {
	if i := slices.IndexFunc(f, func(flag string) bool { return nameOf(flag) == name }); i >= 0 {
		return f[i]
	}
	return ""
}

// gave reports whether the user has set any of the options.
func (in *injection) gave(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return in.given.find(name) != "" })
}

// choose sets an option, unless the user has set it or one that excludes it. It reports whether it did.
func (in *injection) choose(name, value string) bool {
	if in.gave(name) || in.asked.Excludes(name) {
		return false
	}
	in.chosen = append(in.chosen, strings.TrimSuffix("--"+name+"="+value, "="))
	return true
}

// allFlags puts the Lease first.
func (in *injection) allFlags() flags {
	all := slices.Concat(in.chosen, in.given)
	lease := all.find("lease")
	return slices.Insert(slices.DeleteFunc(all, func(flag string) bool { return flag == lease }), 0, lease)
}

// takeFlags keeps those of an earlier injection, so that a second step cannot change the Lease by omission.
func (in *injection) takeFlags(context.Context) (err error) {
	in.given = slices.Clone(in.kept)
	for _, flag := range in.Flags {
		if old := in.given.find(nameOf(flag)); old != "" {
			in.given[slices.Index(in.given, old)] = flag
		} else {
			in.given = append(in.given, flag)
		}
	}
	if in.asked, err = config.ParseForPod(in.given, true); err != nil {
		return err
	}
	in.choose("lease", in.Name())
	if old := cmp.Or(in.kept.find("lease"), in.earlier.Chosen.find("lease")); old != "" && old != in.allFlags().find("lease") {
		// Old and new pods exclude each other only through a Lease that both hold.
		before, err := config.ParseForPod([]string{old}, true)
		now, _ := config.ParseForPod([]string{in.allFlags().find("lease")}, true)
		if err == nil && !slices.ContainsFunc(before.Leases, func(name string) bool { return slices.Contains(now.Leases, name) }) {
			return fmt.Errorf("its pods hold the Lease %s, so new ones would run beside them; first roll out --lease %[1]s,%s", before.Leases[0], now.Leases[0])
		}
	}
	if slices.Contains(in.container.Env, named{"KUBECONFIG"}) {
		in.choose("kubeconfig", "/dev/null") // That variable is the program's, and the Lease is in the pod's own cluster.
	}
	return nil
}

// literal keeps the kubelet from expanding text that does not come from the container's own command.
func literal(words ...string) (escaped []string) {
	for _, word := range words {
		if strings.Contains(word, "$(") || strings.Contains(word, "$$") {
			word = strings.ReplaceAll(word, "$", "$$")
		}
		escaped = append(escaped, word)
	}
	return escaped
}

// carryProgram follows Kubernetes: args replace CMD, and a command replaces ENTRYPOINT and CMD.
func (in *injection) carryProgram(ctx context.Context) error {
	c := in.container
	if len(c.Command) == 0 || !in.gave("stop-signal") && c.Lifecycle.StopSignal == "" {
		program, err := in.findProgram(ctx)
		if err != nil {
			return err
		}
		in.record.Image, in.record.Program = c.Image, program
	}
	in.choose("stop-signal", strings.TrimPrefix(cmp.Or(c.Lifecycle.StopSignal, in.record.StopSignal), "SIG"))
	if len(c.Command) > 0 {
		in.record.Entrypoint, in.record.Cmd = nil, nil
		return nil
	}
	in.record.Copied, in.assumed = true, in.containerPath.To("image")
	if len(c.Args) == 0 && len(in.record.Cmd) > 0 {
		c.Args = in.record.Cmd
		in.set(in.containerPath.To("args"), documents.Inline(documents.From(literal(c.Args...))))
	}
	switch words := slices.Concat(in.record.Entrypoint, c.Args); {
	case len(words) == 0:
		return fmt.Errorf("image %s has no ENTRYPOINT or CMD; give container %s a command", c.Image, c.Name)
	case slices.Contains([]string{"/init", "/sbin/init", "/usr/sbin/init", "/lib/systemd/systemd", "/usr/lib/systemd/systemd"}, words[0]):
		return fmt.Errorf("image %s starts %s, and s6-overlay and systemd work only as PID 1; give container %s the program itself as its command", c.Image, words[0], c.Name)
	}
	return nil
}

func (in *injection) findProgram(ctx context.Context) (registry.Program, error) {
	image := in.container.Image
	switch {
	case in.Entrypoint != "":
		return in.givenProgram()
	case in.earlier.Image == image && (in.earlier.Copied || len(in.container.Command) > 0):
		return in.earlier.Program, nil
	}
	program, err := in.LookUp(ctx, image)
	if err != nil && len(in.container.Command) > 0 {
		return program, fmt.Errorf("cannot read the STOPSIGNAL of image %s: %w. To do without it, give --stop-signal, which is TERM for most images", image, err)
	} else if err != nil {
		return program, fmt.Errorf("cannot read the ENTRYPOINT of image %s: %w. To do without it, give --entrypoint and --stop-signal", image, err)
	}
	return program, nil
}

// givenProgram quotes nothing in its errors, since a command may hold a password.
func (in *injection) givenProgram() (program registry.Program, err error) {
	const form = `{"Entrypoint": ["server"], "Cmd": ["--port=80"]}`
	isArray := json.Unmarshal([]byte(in.Entrypoint), &program.Entrypoint) == nil
	switch {
	case !isArray && json.Unmarshal([]byte(in.Entrypoint), &program) != nil:
		err = fmt.Errorf(`--entrypoint is not JSON of the right form; write it like ["server", "--port=80"] or %s`, form)
	case isArray && len(program.Entrypoint) > 1 && len(in.container.Args) > 0 && len(in.container.Command) == 0:
		err = fmt.Errorf("the container's args replace CMD, and --entrypoint does not say which words are that; write it like %s", form)
	case program.StopSignal == "" && !in.gave("stop-signal") && in.container.Lifecycle.StopSignal == "":
		err = errors.New("--entrypoint needs --stop-signal; give the image's STOPSIGNAL, which is TERM for most")
	}
	return program.Normalized(), err
}

const rideOutPrice = "- --ride-out=5m # Survives an outage of the API server, but a run that is killed then keeps the Lease for 5m42s."

// writeCommand puts leaderexec in front of the container's own words, which keep their comments.
func (in *injection) writeCommand(context.Context) (err error) {
	all := in.allFlags()
	if in.final, err = config.ParseForPod(all, false); err != nil {
		return err
	}
	if err := in.final.NameLeases(); err != nil {
		return err
	}
	words := documents.From(slices.Concat([]string{binaryPath}, all, []string{"--"}))
	if in.finite && !in.gave("ride-out") {
		words.Content[len(all)+1].HeadComment = rideOutPrice
	}
	if in.record.Copied {
		words.Content = append(words.Content, documents.From(literal(in.record.Entrypoint...)).Content...)
	}
	path := in.containerPath.To("command")
	documents.Prepend(in.Root, path, words.Content...)
	documents.Get(in.Root, path...).Style = 0
	var names []string
	for _, flag := range all {
		names = append(names, "--"+nameOf(flag))
	}
	in.Changes = slices.Insert(in.Changes, 0, fmt.Sprintf("%s: container %s runs under Lease %s, with %s",
		in, in.container.Name, strings.Join(in.final.Leases, ", "), strings.Join(names[1:], " ")))
	return nil
}

// undoCommand takes a flag that has been edited in by hand for the user's.
func (in *injection) undoCommand() error {
	words, path := in.container.Command, in.containerPath.To("command")
	end := slices.Index(words, "--")
	if end < 1 || words[0] != binaryPath || slices.ContainsFunc(words[1:end], func(word string) bool { return !strings.HasPrefix(word, "--") }) {
		return fmt.Errorf(`its command no longer has the form "%s --FLAG=VALUE... -- PROGRAM"; mend that, or start from the plain manifests`, binaryPath)
	}
	in.kept = slices.DeleteFunc(slices.Clone(words[1:end]), func(flag string) bool { return slices.Contains(in.earlier.Chosen, flag) })
	if own := words[end+1:]; len(own) == 0 || in.earlier.Copied && slices.Equal(own, literal(in.earlier.Entrypoint...)) {
		documents.Delete(in.Root, path)
		return nil
	}
	list := documents.Get(in.Root, path...)
	list.Content = list.Content[end+1:]
	// With a command of its own, the container would no longer get CMD.
	in.earlier.Replaced = slices.DeleteFunc(in.earlier.Replaced, func(r replacement) bool { return r.At == "container/args" })
	return nil
}
