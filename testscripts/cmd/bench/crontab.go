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
	var lines strings.Builder
	for i := range jobs {
		fmt.Fprintf(&lines, "%s %s %d\n", spec, command, i)
	}
	path := filepath.Join(string(l.evidence), "crontab")
	rig.Must(0, os.WriteFile(path, []byte(lines.String()), 0o644))
	return l.bench.launch(l.bench.Command(l.kubeconfig, l.program, "--lease", l.name, "--crontab", path, "--timezone=UTC"))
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

func (b *bench) crontab() {
	const startUp, window = 10 * time.Second, 20 * time.Second
	for _, jobs := range []int{50, 500} {
		title := fmt.Sprintf("%d jobs: ", jobs)
		proxy := rig.Must(b.Server.NewProxy())
		b.newLock(b.contenders[0]).via(proxy.Access("")).startCrontab(jobs, "0 0 29 2 *", "echo")
		time.Sleep(startUp)
		started := proxy.Requests()
		time.Sleep(window)
		b.addOwn(title+"requests to start", "", float64(started))
		b.addOwn(title+"requests in 20 s of idling", "", float64(proxy.Requests()-started))
		b.clear()
		proxy.Close()

		l, tick := b.newLock(b.contenders[0]), time.Now().UTC().Add(2*startUp).Truncate(time.Minute).Add(time.Minute)
		pid := l.startCrontab(jobs, tick.Format("4 15 * * *"), b.Program("witness")+" -for=10s "+string(l.evidence)).PID()
		time.Sleep(time.Until(tick) - time.Second)
		b.addOwn(title+"idle memory", "MiB", float64(rig.Memory(pid, "Rss"))/1024)
		b.addOwn(title+"idle connections", "", float64(connections(pid)))
		time.Sleep(time.Until(tick) + window + startUp) // Polling for the result would take a core from it.
		l.job(jobs)
		starts := l.evidence.Entries(rig.Start)
		last := slices.MaxFunc(starts, func(a, b rig.Entry) int { return int(a.At.Sub(b.At)) })
		b.addOwn(title+"from their tick until the last has started", "s", last.At.Sub(l.evidence.Entries(rig.Tick)[0].At).Seconds())
		b.addOwn(title+"runs that were stopped or repeated", "", float64(len(l.evidence.Entries(rig.Signal))+len(starts)-jobs))
		b.clear()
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
