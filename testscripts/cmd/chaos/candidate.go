package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"leaderexec/testscripts/cluster"
	"leaderexec/testscripts/rig"
)

// helperOutlives is how long an unkillable helper continues after its job: past the Lease.
const helperOutlives = leaseDuration * 5 / 4

// A role is how a candidate is run.
type role struct {
	name string
	// These are flags: of leaderexec, of the witness, and of the host, if it has one of its own.
	flags, job, host string
	// crontab is the path of one, which takes the place of the job.
	crontab string
	// immortal ones are spared the faults that end a process, so that leaks can add up.
	immortal bool
	// unkillable ones keep their network: without it nothing can protect such a job.
	unkillable bool
}

// The worst of jobs: it leaves a daemon, and neither obeys the stop signal.
const stubborn = "-deaf -daemon"

var roles = []role{
	{name: "steady", flags: "--lease=job --priority=1 --rejoin --listen=127.0.0.1:0 --on-stopped=true", job: stubborn, immortal: true},
	{name: bestName, flags: "--lease=job --priority=2 --rejoin", job: stubborn},
	{name: "plain", flags: "--lease=job", job: stubborn},
	{name: "set", flags: "--lease=job,extra --rejoin", job: stubborn},
	{name: "confined", flags: "--lease=job --priority=1 --rejoin", job: stubborn + " -hide -fill=100", host: "-hidepid -processes=60"},
	{name: "sudoer", flags: "--lease=job --priority=1", job: "-deaf -helper=" + helperOutlives.String(), host: "-hidepid", unkillable: true},
	{name: stockName},
}

// ridesOut leaves one role without --ride-out, except on PostgreSQL. There a failover can lose the
// write that stated a duration, so all must have the same limit.
func (r role) ridesOut() bool { return *rides && !r.unkillable && (r.name != "plain" || *stored) }

// rideOutFlags gives the immortal role a fixed duration, and the others one that grows. On PostgreSQL,
// --max-run limits that, or every failover would be followed by a wait of five minutes.
func (r role) rideOutFlags() []string {
	limit := (3 * leaseDuration).String()
	switch {
	case r.immortal:
		return []string{"--ride-out=" + limit}
	case *stored:
		return []string{"--ride-out=auto", "--max-run=" + limit}
	default:
		return []string{"--ride-out=auto"}
	}
}

// A candidate is started again whenever it exits, as a pod is.
type candidate struct {
	role
	// relay is its way to the server, and inlet the others' way to it, if it rides out outages.
	relay, inlet *cluster.Relay
	// afflicted keeps further faults off: the guarantee needs one of supervisor and guard to work.
	afflicted atomic.Bool

	mu      sync.Mutex
	process *rig.Process
	starts  int
	started time.Time
	retired bool
}

func (c *chaos) enter(r role) {
	server := c.Server.Address()
	if *stored {
		server = c.database.front.Address()
	}
	entrant := &candidate{role: r, relay: rig.Must(cluster.NewRelay(server))}
	c.candidates = append(c.candidates, entrant)
	kubeconfig := c.Kubeconfig(cluster.Access{Namespace: "default", Address: entrant.relay.Address()})
	rig.Must(0, rig.Share(filepath.Dir(kubeconfig)))
	args := []string{c.Program("stock"), "-identity=" + r.name, "-lease-duration=" + leaseDuration.String()}
	if r.name != stockName {
		args = append([]string{c.Program("leaderexec"), "--identity=" + r.name, "--lease-duration=" + leaseDuration.String(),
			"--grace=" + grace.String(), "--kill-after=" + grace.String()}, strings.Fields(r.flags)...)
		if *stored {
			args = append(args, "--store="+c.database.urlAt(entrant.relay.Address()))
		}
		if *warm && r.name != "plain" && r.crontab == "" {
			args = append(args, "--warm")
		}
		if r.ridesOut() {
			address := "127.0.0.1:" + rig.FreePort()
			entrant.inlet = rig.Must(cluster.NewRelay(address))
			args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--listen") })
			args = append(args, "--listen="+address, "--advertise="+entrant.inlet.Address())
			args = append(args, r.rideOutFlags()...)
		}
	}
	if r.crontab != "" {
		args = append(args, "--crontab="+r.crontab)
	} else {
		args = slices.Concat(args, []string{c.Program("witness")}, strings.Fields("-for=24h "+r.job), []string{string(c.evidence), r.name})
	}
	log := rig.Must(os.OpenFile(c.evidence.Log(r.name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666))
	start := func() *rig.Process {
		entrant.mu.Lock()
		defer entrant.mu.Unlock()
		if entrant.retired {
			return nil
		}
		cmd := c.Command(kubeconfig, args...)
		if cmd.Stderr = log; r.host != "" {
			rig.OnHost(cmd, c.Program("host"), strings.Fields(r.host)...)
		}
		entrant.starts++
		entrant.started = time.Now()
		entrant.process = rig.Must(rig.Launch(cmd))
		return entrant.process
	}
	go func(process *rig.Process) {
		for ; process != nil; process = start() {
			process.Wait()
			time.Sleep(300 * time.Millisecond)
		}
	}(start())
}

func (c *candidate) current() *rig.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

// wrapper returns the ID of leaderexec or stock, or 0 between two of them.
func (c *candidate) wrapper() int {
	switch process := c.current(); {
	case process.Exited():
		return 0
	case c.host == "":
		return process.PID()
	default:
		return rig.Supervisor(process.PID())
	}
}

// hangUp reports whether it sent HUP. It spares a process that may still be starting, which would die of it.
func (c *candidate) hangUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.started) < leaseDuration {
		return false
	}
	c.process.Signal(syscall.SIGHUP)
	return true
}

func (c *candidate) retire() {
	c.mu.Lock()
	c.retired = true
	c.mu.Unlock()
	rig.Await(4*leaseDuration, func() bool {
		signal(c.wrapper(), syscall.SIGTERM)
		return rig.Await(leaseDuration/4, c.current().Exited)
	})
}

// logs joins those of all candidates.
func (c *chaos) logs() string {
	var all strings.Builder
	for _, candidate := range c.candidates {
		log, _ := os.ReadFile(c.evidence.Log(candidate.name))
		all.Write(log)
	}
	return all.String()
}

func signal(pid int, sig syscall.Signal) {
	if pid > 0 {
		_ = syscall.Kill(pid, sig)
	}
}
