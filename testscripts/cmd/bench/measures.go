package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"leaderexec/testscripts/rig"
)

// settle lets a new standby connect and find its place.
const settle = 1200 * time.Millisecond

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// handOver ends the nth job, and times from its last instant to the first of the next.
func (l lock) handOver(n int) float64 {
	rig.Must(0, syscall.Kill(l.job(n).PID, syscall.SIGTERM))
	time.Sleep(100 * time.Millisecond) // Polling for the result would take a core from it.
	next := l.job(n + 1)
	return milliseconds(next.At.Sub(l.evidence.Entries(rig.End)[n-1].At))
}

func (b *bench) locksFor(contenders []*contender) []lock {
	var locks []lock
	for _, c := range contenders {
		locks = append(locks, b.newLock(c))
	}
	return locks
}

// inTurns takes one sample from each lock in every round, in a new order each time.
func inTurns(locks []lock, rounds int, before func(), sample func(l lock, round int) float64) samples {
	taken := samples{}
	for round := 1; round <= rounds; round++ {
		before()
		for _, i := range rand.Perm(len(locks)) {
			taken[locks[i].contender.name] = append(taken[locks[i].contender.name], sample(locks[i], round))
		}
	}
	return taken
}

func (b *bench) handovers(locks []lock, standbys, rounds int) samples {
	for _, l := range locks {
		l.enter()
		l.job(1)
		for range standbys - 1 {
			l.enter()
			time.Sleep(20 * time.Millisecond)
		}
	}
	return inTurns(locks, rounds, func() {
		for _, l := range locks {
			l.enter()
		}
		time.Sleep(settle + rand.N(time.Second)) // At no fixed point in anyone's cycle of polls.
	}, lock.handOver)
}

func (b *bench) handover() {
	warm, riding := b.warm(), b.with("--ride-out 5m")
	taken := b.handovers(b.locksFor(append(slices.Clip(b.contenders), warm, riding)), 1, *rounds)
	b.add(result{title: "Graceful handover, job to job", unit: "ms", charted: true, samples: taken})
	b.add(result{title: "The same, to a warm job's activation", unit: "ms", samples: samples{b.contenders[0].name: taken[warm.name]}})
	b.add(result{title: "The same, to a peer with `--ride-out`", unit: "ms", samples: samples{b.contenders[0].name: taken[riding.name]}})
}

func (b *bench) crowd() {
	taken := samples{}
	for _, c := range append(b.releases(), b.contenders[1]) { // One at a time, so that no crowd slows another.
		taken[c.name] = b.handovers([]lock{b.newLock(c)}, 100, *rounds/2+1)[c.name]
		b.clear()
	}
	b.add(result{title: "Handover with 100 standbys", unit: "ms", samples: taken})
}

func (b *bench) uncontended() {
	b.add(result{title: "Uncontended `true`", unit: "ms", charted: true, samples: inTurns(b.locksFor(b.contenders), 5**rounds, func() {}, func(l lock, _ int) float64 {
		time.Sleep(20 * time.Millisecond)
		began := time.Now()
		rig.Must(0, l.command("true").Run())
		return milliseconds(time.Since(began))
	})})
}

func (b *bench) footprint() {
	memory, sizes := samples{}, samples{}
	for range 3 {
		var wrappers []int
		for _, l := range b.locksFor(b.contenders) {
			// As a unit's or a container's main process, leaderexec starts no third process.
			cmd := l.command(b.Program("witness"), string(l.evidence), "job")
			unit := b.Command(l.kubeconfig, append([]string{"sh", "-c", `SYSTEMD_EXEC_PID=$$ exec "$@"`, "sh"}, cmd.Args...)...)
			wrappers = append(wrappers, b.launch(unit).PID())
			l.job(1)
		}
		time.Sleep(10 * time.Second)
		for i, c := range b.contenders {
			kib := rig.Memory(wrappers[i], "Rss")
			if guard := rig.Guard(wrappers[i]); guard != 0 {
				// Nothing else maps the binary, so these add up to each page once.
				kib = rig.Memory(wrappers[i], "Pss") + rig.Memory(guard, "Pss")
			}
			memory[c.name] = append(memory[c.name], float64(kib)/1024)
			sizes[c.name] = []float64{float64(rig.Must(os.Stat(c.program)).Size()) / 1e6}
		}
		b.clear()
	}
	b.add(result{title: "Memory while leading", unit: "MiB", charted: true, samples: memory})
	b.add(result{title: "Binary", unit: "MB", charted: true, samples: sizes})
}

func (b *bench) idle() {
	const window = 12 * time.Second
	taken := samples{}
	for _, c := range []*contender{b.contenders[0], b.contenders[2]} {
		proxy := rig.Must(b.Server.NewProxy())
		l := b.newLock(c).via(proxy.Access(""))
		for range 10 {
			l.enter()
		}
		l.job(1)
		time.Sleep(10 * time.Second) // Those who start together collide at first, as they write for their places.
		before := proxy.Requests()
		time.Sleep(window)
		taken[c.name] = []float64{float64(proxy.Requests() - before)}
		b.clear()
		proxy.Close()
	}
	b.add(result{title: "Requests from 10 idle replicas in 12 s (6 renewals)", samples: taken})
}

// rejoin ends each term by blanking the holder, after which there is no pause.
func (b *bench) rejoin() {
	l := b.newLock(b.contenders[0])
	pid := b.launch(b.Command(l.kubeconfig, l.program, "--lease", l.name, "--rejoin", b.Program("witness"), string(l.evidence), "job")).PID()
	for term := 1; term <= 1000; term++ {
		if l.job(term); term == 100 || term == 500 || term == 1000 {
			time.Sleep(time.Second)
			memory := float64(rig.Memory(pid, "Pss")+rig.Memory(rig.Guard(pid), "Pss")) / 1024
			b.add(result{title: fmt.Sprintf("Memory in term %d of `--rejoin`", term), unit: "MiB", samples: samples{l.contender.name: {memory}}})
			b.add(result{title: fmt.Sprintf("Descriptors in term %d", term), samples: samples{l.contender.name: {float64(rig.Descriptors(pid))}}})
		}
		rig.Must(b.Server.Client.CoordinationV1().Leases("default").Patch(context.Background(), l.name,
			types.MergePatchType, []byte(`{"spec":{"holderIdentity":null}}`), meta.PatchOptions{}))
	}
}
