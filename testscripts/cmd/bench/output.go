package main

import (
	"math/rand/v2"
	"time"

	"leaderexec/testscripts/rig"
)

// output times a job that prints 1 GB, whose stdout is /dev/null. Both forms run under leaderexec, so
// they differ only in who copies the output.
func (b *bench) output() {
	const printer = "head -c 1000000000 /dev/zero"
	l := b.newLock(b.contenders[0])
	forms := []struct {
		title string
		args  []string
		taken []float64
	}{
		{title: "A job that prints 1 GB, behind `\\| cat`", args: []string{"-c", printer + " | cat"}},
		{title: "The same, captured for `--on-failure`", args: []string{"--on-failure=true", "-c", printer}},
	}
	for range *rounds {
		for _, i := range rand.Perm(len(forms)) {
			cmd := b.Command(l.kubeconfig, append([]string{l.program, "-q", "--lease", l.name}, forms[i].args...)...)
			began := time.Now()
			rig.Must(0, cmd.Run())
			forms[i].taken = append(forms[i].taken, milliseconds(time.Since(began)))
		}
	}
	for _, form := range forms {
		b.add(result{title: form.title, unit: "ms", samples: samples{l.contender.name: form.taken}})
	}
}
