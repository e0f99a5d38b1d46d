package testscripts

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"leaderexec/testscripts/rig"
)

// Starting leaderexec and other commands, and checking what their jobs do.

// A candidate is a process that a scene has started, usually leaderexec. Its output goes to NAME.log.
type candidate struct {
	*rig.Process
	scene *scene
	name  string
}

func (s *scene) command(args ...string) *exec.Cmd {
	s.writeKubeconfig()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = rig.CleanEnv(s.dir, "KUBECONFIG="+s.path("kubeconfig"), raceSettings())
	return cmd
}

func (s *scene) launch(name string, cmd *exec.Cmd) *candidate {
	if cmd.Stderr == nil {
		log := must(os.Create(s.path(name + ".log")))
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
	}
	process, err := rig.Launch(cmd)
	s.check(err)
	c := &candidate{Process: process, scene: s, name: name}
	s.candidates = append(s.candidates, c)
	return c
}

// witnessCommand is the command line of a candidate whose job is a witness. flags are for
// leaderexec and job is for the witness; both are split at spaces. unsplit has flags that contain spaces.
func (s *scene) witnessCommand(name, flags, job string, unsplit ...string) []string {
	args := slices.Concat([]string{"leaderexec", "--identity=" + name}, strings.Fields(flags), s.warmFlags(), unsplit)
	if !strings.Contains(flags, "--lease=") {
		args = append(args, "--lease=job")
	}
	return slices.Concat(args, []string{"--", "witness"}, strings.Fields(job), []string{s.dir, name})
}

func (s *scene) start(name, flags, job string, unsplit ...string) *candidate {
	return s.launch(name, s.command(s.witnessCommand(name, flags, job, unsplit...)...))
}

// leader starts a candidate and waits for its job.
func (s *scene) leader(name, flags, job string, unsplit ...string) *candidate {
	s.Helper()
	c := s.start(name, flags, job, unsplit...)
	c.awaitJob()
	return c
}

// standby starts a candidate and waits until it has seen the holder.
func (s *scene) standby(name, flags, job string, unsplit ...string) *candidate {
	s.Helper()
	c := s.start(name, flags, job, unsplit...)
	c.awaitLog(" is held by ")
	return c
}

// run runs a command to its end, checks its exit status, and returns what it printed.
func (s *scene) run(want int, args ...string) string {
	s.Helper()
	s.files++
	c := s.launch(fmt.Sprint("run", s.files), s.command(args...))
	c.awaitExit(want)
	return c.log()
}

func (c *candidate) log() string { return c.scene.read(c.name + ".log") }

func (c *candidate) awaitLog(text string) {
	c.scene.Helper()
	c.scene.awaitFile(c.name+".log", text)
}

func (c *candidate) starts() []rig.Entry { return c.scene.Entries(rig.Start, c.name) }

func (c *candidate) awaitJob() rig.Entry {
	c.scene.Helper()
	return c.awaitTerm(1)
}

func (c *candidate) awaitTerm(n int) rig.Entry {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s starts job %d", c.name, n), func() bool { return len(c.starts()) >= n })
	return c.starts()[n-1]
}

// signals lists what the job has received, by number.
func (c *candidate) signals() []string {
	var numbers []string
	for _, entry := range c.scene.Entries(rig.Signal, c.name) {
		numbers = append(numbers, entry.Detail)
	}
	return numbers
}

func (c *candidate) awaitSignal(sig syscall.Signal) {
	c.scene.Helper()
	c.scene.await(fmt.Sprintf("%s's job gets %v", c.name, sig), func() bool {
		return slices.Contains(c.signals(), fmt.Sprint(int(sig)))
	})
}

func (c *candidate) awaitExit(want int) {
	c.scene.Helper()
	c.scene.await(c.name+" exits", c.Exited)
	if got := c.Wait(); got != want {
		c.scene.Fatalf("%s exited with %d, want %d", c.name, got, want)
	}
}

// stillLeads checks that the candidate's first job continues undisturbed through some more renewals,
// and that no other job starts.
func (c *candidate) stillLeads(renewals int) {
	s := c.scene
	s.Helper()
	s.awaitRenewals("job", renewals)
	starts := s.Entries(rig.Start)
	disturbed := c.Exited() || len(c.signals()) > 0 || len(c.starts()) != 1
	if disturbed || starts[len(starts)-1].Name != c.name {
		s.Fatalf("%s should lead undisturbed: signals %v, starts %+v", c.name, c.signals(), starts)
	}
}

func (c *candidate) neverStarted() {
	c.scene.Helper()
	if starts := c.starts(); len(starts) > 0 {
		c.scene.Fatalf("%s should not have started its job: %+v", c.name, starts)
	}
}

// wrapperCommand is the command line of a candidate whose job is not just a witness.
func (s *scene) wrapperCommand(name, flags string, job ...string) []string {
	wrapper := []string{"leaderexec", "--lease=job", "--identity=" + name}
	return slices.Concat(wrapper, strings.Fields(flags), s.warmFlags(), []string{"--"}, job)
}

func (c *candidate) supervisor() int {
	pid := rig.Supervisor(c.PID())
	if pid == 0 {
		c.scene.Fatalf("%s has no leaderexec", c.name)
	}
	return pid
}

func (c *candidate) guard() int {
	pid := rig.Guard(c.supervisor())
	if pid == 0 {
		c.scene.Fatalf("%s has no guard", c.name)
	}
	return pid
}

// startOrder returns the names of the jobs that have started, separated by spaces.
func (s *scene) startOrder() string {
	var names []string
	for _, start := range s.Entries(rig.Start) {
		names = append(names, start.Name)
	}
	return strings.Join(names, " ")
}

// runLine runs leaderexec with the arguments in line, which is split at spaces.
func (s *scene) runLine(want int, line string, unsplit ...string) string {
	s.Helper()
	return s.run(want, append(strings.Fields("leaderexec "+line), unsplit...)...)
}

// stubbornJob makes a witness ignore stop signals and leave a daemon behind.
const stubbornJob = "-deaf -daemon"

// freeze stops a process as a debugger does, which SIGCONT cannot undo, until it is killed.
func (s *scene) freeze(pid int) {
	frozen := make(chan error)
	go func() {
		runtime.LockOSThread() // A tracer is a thread.
		defer runtime.UnlockOSThread()
		var threads []int
		var failure error
		for _, task := range slices.Backward(must(os.ReadDir("/proc/" + strconv.Itoa(pid) + "/task"))) {
			thread := must(strconv.Atoi(task.Name()))
			if failure = unix.PtraceSeize(thread); failure != nil {
				break
			}
			_ = unix.PtraceInterrupt(thread)
			threads = append(threads, thread)
		}
		frozen <- failure
		for len(threads) > 0 {
			time.Sleep(10 * time.Millisecond)
			threads = slices.DeleteFunc(threads, func(thread int) bool {
				var status unix.WaitStatus
				got, err := unix.Wait4(thread, &status, unix.WALL|unix.WNOHANG, nil)
				return err != nil || got == thread && !status.Stopped()
			})
		}
	}()
	s.check(<-frozen)
}

const fastRetry = "--retry-period=0.5"

// renewalsPastDeadline is enough renewals, with fastRetry, to outlast the renew deadline.
const renewalsPastDeadline = 21

// warmFlags adds --warm to every candidate of the tests that TestWarmUnderEachFault reruns.
func (s *scene) warmFlags() []string {
	if strings.HasPrefix(s.Name(), "TestWarmUnderEachFault/") {
		return []string{"--warm"}
	}
	return nil
}

func (s *scene) awaitGone(pid int) {
	s.Helper()
	s.await("the job is gone", func() bool { return rig.Stat(pid).PID == 0 || rig.Stat(pid).State == 'Z' })
}

// wantSignals first waits for a few renewals, so that a surplus signal has time to arrive.
func (c *candidate) wantSignals(want ...syscall.Signal) {
	c.scene.Helper()
	c.scene.awaitRenewals("job", 3)
	var numbers []string
	for _, sig := range want {
		numbers = append(numbers, strconv.Itoa(int(sig)))
	}
	if !slices.Equal(c.signals(), numbers) {
		c.scene.Fatalf("%s's job got %v, want %v", c.name, c.signals(), numbers)
	}
}
