package inject

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"leaderexec/internal/config"
)

// flags is a list of leaderexec's flags, each one word of the form --name or --name=value.
type flags []string

func flagName(flag string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	return name
}

func (f flags) index(name string) int {
	return slices.IndexFunc(f, func(flag string) bool { return flagName(flag) == name })
}

// find returns the whole flag with the given name, or "".
func (f flags) find(name string) string {
	if i := f.index(name); i >= 0 {
		return f[i]
	}
	return ""
}

// updatedBy returns a copy in which the updates replace all flags of the same name, or are appended.
func (f flags) updatedBy(updates flags) flags {
	updated := slices.Clone(f)
	for _, update := range updates {
		name := flagName(update)
		hasName := func(flag string) bool { return flagName(flag) == name }
		position := updated.index(name)
		if position < 0 {
			position = len(updated)
		}
		updated = slices.Insert(slices.DeleteFunc(updated, hasName), position, filter(updates, hasName)...)
	}
	return updated
}

// parsePartial parses flags that need not be complete enough for a run.
func (f flags) parsePartial() (*config.Config, error) { return config.ParseForPod(f, true) }

// userGave reports whether the user has given any of the named flags.
func (in *injection) userGave(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return in.userFlags.index(name) >= 0 })
}

// mayChoose reports whether the user has given neither the named flag nor one that excludes it.
func (in *injection) mayChoose(name string) bool {
	return !in.userGave(name) && !in.userConfig.Excludes(name)
}

// choose adds a flag, unless the user's flags rule that out. An empty value gives a bare --name.
func (in *injection) choose(name, value string) {
	if !in.mayChoose(name) {
		return
	}
	flag := "--" + name
	if value != "" {
		flag += "=" + value
	}
	in.chosenFlags = append(in.chosenFlags, flag)
}

// allFlags returns --lease, then the other chosen flags, and then the user's.
func (in *injection) allFlags() flags {
	all := slices.Concat(in.chosenFlags, in.userFlags)
	leaseFlag := all.find("lease")
	others := slices.DeleteFunc(all, func(flag string) bool { return flag == leaseFlag })
	return append(flags{leaseFlag}, others...)
}

// mergeUserFlags combines the user's flags with those given to an earlier injection. Keeping the
// earlier ones means that a second run cannot change the Lease just by omitting --lease.
func (in *injection) mergeUserFlags(context.Context) error {
	in.userFlags = in.earlierUserFlags.updatedBy(in.request.Flags)
	userConfig, err := in.userFlags.parsePartial()
	if err != nil {
		return err
	}
	in.userConfig = userConfig

	in.choose("lease", in.target.Name())
	if err := in.checkLeaseChange(); err != nil {
		return err
	}
	if slices.Contains(in.container.Env, named{Name: "KUBECONFIG"}) {
		// That variable is meant for the program. The Lease is in the pod's own cluster.
		in.choose("kubeconfig", "/dev/null")
	}
	return nil
}

// addEvents puts the start and the end of each term where people look first: in "kubectl get events".
func (in *injection) addEvents(context.Context) error {
	in.choose("events", "")
	return nil
}

// checkLeaseChange refuses a --lease that has no Lease in common with the earlier injection's. Old
// and new pods exclude each other only through a Lease that both need.
func (in *injection) checkLeaseChange() error {
	oldFlag := in.earlierUserFlags.find("lease")
	if oldFlag == "" {
		oldFlag = in.earlier.ChosenFlags.find("lease")
	}
	newFlag := in.allFlags().find("lease")
	if oldFlag == "" || oldFlag == newFlag {
		return nil
	}
	before, err := flags{oldFlag}.parsePartial()
	if err != nil {
		return nil // With an invalid --lease, the old pods cannot be running the program.
	}
	after, err := flags{newFlag}.parsePartial()
	if err != nil {
		return err
	}
	if shareALease(before, after) {
		return nil
	}
	return fmt.Errorf("its pods hold the Lease %s, so new ones would run alongside them; "+
		"first roll out --lease %[1]s,%s", before.Leases[0], after.Leases[0])
}

func shareALease(a, b *config.Config) bool {
	return slices.ContainsFunc(a.Leases, func(name string) bool { return slices.Contains(b.Leases, name) })
}

// formatSeconds returns a flag's value for a duration.
func formatSeconds(seconds int) string { return strconv.Itoa(seconds) + "s" }

// ceilSeconds rounds up to whole seconds, the unit of every duration in a pod's spec.
func ceilSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
