// Command bench compares leaderexec with its alternatives, in one run on one
// real API server, and prints the results as Markdown.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"leaderexec/testscripts/rig"
)

var (
	only        = flag.String("only", "", "the measures to take, with commas; default: all")
	rounds      = flag.Int("rounds", 31, "handovers for each contender; uncontended runs are five times as many")
	trials      = flag.Int("trials", 5, "trials of each fault, for each contender")
	chart       = flag.String("chart", "", "write an SVG chart to this file")
	lastRelease = flag.Bool("last-release", false, "compare with the last release too")
)

var measures = []struct {
	name string
	take func(*bench)
}{
	{"handover", (*bench).handover}, {"uncontended", (*bench).uncontended}, {"footprint", (*bench).footprint},
	{"idle", (*bench).idle}, {"queue", (*bench).queue}, {"order", (*bench).order}, {"slots", (*bench).slots},
	{"crowd", (*bench).crowd}, {"rejoin", (*bench).rejoin}, {"faults", (*bench).faults}, {"unserved", (*bench).unserved},
	{"outages", (*bench).outages}, {"peers", (*bench).peers}, {"crontab", (*bench).crontab}, {"burst", (*bench).burst},
	{"latency", (*bench).latency}, {"reconnect", (*bench).reconnect}, {"overview", (*bench).overview},
	{"output", (*bench).output}, {"defaults", (*bench).defaults},
}

func main() {
	flag.Parse()
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	for name := range strings.SplitSeq(*only, ",") {
		if name != "" && !slices.Contains(names, name) {
			fmt.Fprintf(os.Stderr, "no measure %q; choose from %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
	}
	os.Exit(rig.Play(func(stage *rig.Stage) error {
		b := newBench(stage)
		defer b.postgres.Close()
		for _, m := range measures {
			if *only == "" || slices.Contains(strings.Split(*only, ","), m.name) {
				fmt.Fprintln(os.Stderr, "measuring:", m.name)
				m.take(b)
				b.clear()
			}
		}
		b.print()
		if *chart == "" {
			return nil
		}
		return os.WriteFile(*chart, []byte(b.svg()), 0o644)
	}))
}
