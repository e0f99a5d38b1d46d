package main

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

// releases lists leaderexec, and its last release if that was asked for.
func (b *bench) releases() []*contender {
	return append(b.contenders[:1:1], b.contenders[6:]...)
}

func (b *bench) queue() {
	for _, jobs := range []int{50, 200} {
		requests, took := samples{}, samples{}
		for _, c := range slices.Repeat(append(b.releases(), b.contenders[1]), min(*rounds, 3)) {
			proxy := rig.Must(b.Server.NewProxy())
			l, began := b.newLock(c).via(proxy.Access("")), time.Now()
			var queued []*rig.Process
			for range jobs {
				queued = append(queued, b.launch(l.command("true")))
			}
			for _, process := range queued {
				if status := process.Wait(); status != 0 {
					panic(fmt.Sprintf("%s exited with %d", c.name, status))
				}
			}
			requests[c.name] = append(requests[c.name], float64(proxy.Requests())/float64(jobs))
			took[c.name] = append(took[c.name], time.Since(began).Seconds())
			proxy.Close()
		}
		b.add(result{title: fmt.Sprintf("Requests per job when %d queue", jobs), samples: requests})
		b.add(result{title: fmt.Sprintf("Time for those %d", jobs), unit: "s", samples: took})
	}
}

// order has 300 waiters arrive behind a holder, 100 ms apart.
func (b *bench) order() {
	const waiters, gap = 300, 100 * time.Millisecond
	exact, overtaken := samples{}, samples{}
	for _, c := range b.releases() {
		l := b.newLock(c)
		holder := l.enter()
		l.job(1)
		var queued []*rig.Process
		arrivals := time.NewTicker(gap)
		for i := range waiters {
			<-arrivals.C
			queued = append(queued, b.launch(l.command(b.Program("witness"), "-for=0", string(l.evidence), strconv.Itoa(i))))
		}
		arrivals.Stop()
		time.Sleep(settle)
		holder.Signal(syscall.SIGTERM)
		for _, process := range queued {
			process.Wait()
		}
		inOrder, latest, worst := 0, 0, 0
		for place, start := range l.evidence.Entries(rig.Start)[1:] {
			arrival := rig.Must(strconv.Atoi(start.Name))
			if arrival == place && inOrder == place {
				inOrder++
			}
			latest = max(latest, arrival)
			worst = max(worst, latest-arrival)
		}
		exact[c.name], overtaken[c.name] = []float64{float64(inOrder)}, []float64{(time.Duration(worst) * gap).Seconds()}
		b.clear()
	}
	b.add(result{title: "Of 300 waiters, how many of the first are served in exact order", samples: exact})
	b.add(result{title: "The most by which one that came later passes another", unit: "s", samples: overtaken})
}

// slots starts 100 candidates at once for 64 slots, and looks again after 40 s.
func (b *bench) slots() {
	const candidates, slots, window = 100, 64, 40 * time.Second
	took, started, lost, requests := samples{}, samples{}, samples{}, samples{}
	for _, c := range b.releases() {
		proxy := rig.Must(b.Server.NewProxy())
		l, began := b.newLock(c).via(proxy.Access("")), clock.Now()
		for range candidates {
			b.launch(b.Command(l.kubeconfig, l.program, "--lease", l.name, "--slots", strconv.Itoa(slots), b.Program("witness"), string(l.evidence), "job"))
		}
		time.Sleep(window - clock.Now().Sub(began))
		starts := l.evidence.Entries(rig.Start)
		if len(starts) >= slots {
			took[c.name] = []float64{starts[slots-1].At.Sub(began).Seconds()}
		}
		started[c.name], lost[c.name] = []float64{float64(len(starts))}, []float64{float64(len(l.evidence.Entries(rig.End)))}
		requests[c.name] = []float64{float64(proxy.Requests())}
		b.clear()
		proxy.Close()
	}
	b.add(result{title: "100 start at once for 64 slots: until 64 run", unit: "s", samples: took})
	b.add(result{title: "Jobs started in 40 s", samples: started})
	b.add(result{title: "Terms lost", samples: lost})
	b.add(result{title: "Requests, renewals included", samples: requests})
}
