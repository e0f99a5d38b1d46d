package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"leaderexec/testscripts/rig"
)

func (b *bench) addOwn(title, unit string, values ...float64) {
	b.add(result{title: title, unit: unit, samples: samples{b.contenders[0].name: values}})
}

// startCrontab gives each of so many jobs the same schedule, and the command with its number.
func (l lock) startCrontab(jobs int, spec, command string) *rig.Process {
	return l.runCrontab(crontabLines(jobs, spec, command))
}

func crontabLines(jobs int, spec, command string) string {
	var lines strings.Builder
	for i := range jobs {
		fmt.Fprintf(&lines, "%s %s %d\n", spec, command, i)
	}
	return lines.String()
}

func (l lock) runCrontab(lines string) *rig.Process {
	path := filepath.Join(string(l.evidence), "crontab")
	rig.Must(0, os.WriteFile(path, []byte(lines), 0o644))
	cmd := l.command()
	cmd.Args = append(cmd.Args[:len(cmd.Args)-1], "--crontab", path, "--timezone=UTC", "--ride-out=0") // In place of "--".
	return l.bench.launch(cmd)
}

// soon returns a schedule that ticks once, at least the given time from now.
func soon(after time.Duration) (spec string, tick time.Time) {
	tick = time.Now().Add(after).Truncate(time.Second).Add(time.Second)
	return fmt.Sprintf("@every %ds", tick.Unix()), tick // Such a period counts from the Unix epoch.
}

// connections counts a process's TCP sockets.
func connections(pid int) (count int) {
	table := string(rig.Must(os.ReadFile("/proc/net/tcp")))
	for _, fd := range rig.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))) {
		link, _ := os.Readlink(fd)
		if inode, isSocket := strings.CutPrefix(strings.TrimSuffix(link, "]"), "socket:["); isSocket && strings.Contains(table, " "+inode+" ") {
			count++
		}
	}
	return count
}

const crontabStartUp, crontabWindow = 10 * time.Second, 20 * time.Second

func (b *bench) crontab() {
	for _, jobs := range []int{50, 500} {
		title := fmt.Sprintf("%d jobs: ", jobs)
		proxy := rig.Must(b.Server.NewProxy())
		b.newLock(b.contenders[0]).via(proxy.Access("")).startCrontab(jobs, "0 0 29 2 *", "echo")
		time.Sleep(crontabStartUp)
		started := proxy.Requests()
		time.Sleep(crontabWindow)
		b.addOwn(title+"requests to start", "", float64(started))
		b.addOwn(title+"requests in 20 s of idling", "", float64(proxy.Requests()-started))
		b.clear()
		proxy.Close()
	}
}

// burst has all of a crontab's jobs due together, on each store.
func (b *bench) burst() {
	for _, jobs := range []int{50, 500} {
		memory, open, took, disturbed := samples{}, samples{}, samples{}, samples{}
		for _, c := range b.ours() {
			l := b.newLock(c)
			spec, tick := soon(crontabStartUp + 5*time.Second)
			pid := l.startCrontab(jobs, spec, b.Program("witness")+" -for=10s "+string(l.evidence)).PID()
			time.Sleep(time.Until(tick) - time.Second)
			memory[c.name] = []float64{float64(rig.Memory(pid, "Rss")) / 1024}
			open[c.name] = []float64{float64(connections(pid))}
			time.Sleep(time.Until(tick) + crontabWindow) // Polling for the result would take a core from it.
			l.job(jobs)
			b.await("the jobs end", func() bool { return len(l.evidence.Entries(rig.End)) >= jobs })
			starts := l.evidence.Entries(rig.Start)
			last := slices.MaxFunc(starts, func(a, b rig.Entry) int { return int(a.At.Sub(b.At)) })
			took[c.name] = []float64{last.At.Sub(l.evidence.Entries(rig.Tick)[0].At).Seconds()}
			disturbed[c.name] = []float64{float64(len(l.evidence.Entries(rig.Signal)) + len(starts) - jobs)}
			b.clear()
		}
		title := fmt.Sprintf("%d jobs: ", jobs)
		b.add(result{title: title + "idle memory", unit: "MiB", samples: memory})
		b.add(result{title: title + "idle connections", samples: open})
		b.add(result{title: title + "from their tick until the last has started", unit: "s", samples: took})
		b.add(result{title: title + "runs that were stopped or repeated", samples: disturbed})
	}
}

// overview has 2,000 copies of a Lease with a schedule and a full history.
func (b *bench) overview() {
	l := b.newLock(b.contenders[0])
	run := func(args ...string) {
		rig.Must(0, b.Command(l.kubeconfig, append([]string{l.program}, args...)...).Run())
	}
	for range 10 {
		run("--lease", l.name, "true")
	}
	run("--lease", l.name, "--once-per=day", "--timezone=Europe/Berlin", "true")
	namespace := rig.Must(b.Server.NewNamespace())
	model := rig.Must(b.Server.Client.CoordinationV1().Leases("default").Get(context.Background(), l.name, meta.GetOptions{}))
	for i := range 2000 {
		model.ObjectMeta = meta.ObjectMeta{Name: fmt.Sprint("copy-", i), Annotations: model.Annotations}
		rig.Must(b.Server.Client.CoordinationV1().Leases(namespace).Create(context.Background(), model, meta.CreateOptions{}))
	}
	for _, flags := range []string{"-A", "--check -n " + namespace} {
		var took []float64
		for range 5 {
			began := time.Now()
			run(strings.Fields("status " + flags)...)
			took = append(took, milliseconds(time.Since(began)))
		}
		b.addOwn("2,000 Leases: `status "+strings.Fields(flags)[0]+"`", "ms", took...)
	}

	watcher := b.Command(l.kubeconfig, l.program, "status", "-A", "--watch")
	lines := bufio.NewScanner(rig.Must(watcher.StdoutPipe()))
	b.launch(watcher)
	for range 2000 {
		lines.Scan()
	}
	time.Sleep(3 * time.Second)
	var took []float64
	for i := range *rounds {
		began, message := time.Now(), fmt.Sprint("change-", i)
		b.launch(b.Command(l.kubeconfig, l.program, "pause", "copy-7", "-n", namespace, "--message", message))
		for lines.Scan() && !strings.Contains(lines.Text(), message) { //nolint:revive // It skips to that line.
		}
		took = append(took, milliseconds(time.Since(began)))
	}
	b.addOwn("2,000 Leases: from the start of `pause` to its line in `status --watch`", "ms", took...)
}
