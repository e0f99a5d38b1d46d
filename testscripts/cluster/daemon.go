package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	// stopTimeout is short, because open watches delay a graceful stop by a minute.
	stopTimeout = time.Second
)

// A daemon is the process of etcd or kube-apiserver. It can be started again after a stop.
type daemon struct {
	path    string
	args    []string
	logFile string
	// checkReady returns nil once the server answers.
	checkReady func() error

	process *os.Process
	exited  chan struct{}
}

// start returns once the server is ready.
func (d *daemon) start() error {
	log, err := os.Create(d.logFile)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(d.path, d.args...)
	cmd.Stdout = log
	cmd.Stderr = log
	// In a process group of its own, the server does not get a Ctrl-C before its clients have stopped.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.process = cmd.Process
	d.exited = make(chan struct{})
	go func() {
		defer close(d.exited)
		_ = cmd.Wait()
	}()

	if err := d.awaitReady(); err != nil {
		output, _ := os.ReadFile(d.logFile)
		return fmt.Errorf("%s has not started: %w\n%s", d.path, err, output)
	}
	return nil
}

// awaitReady returns the last check's error if the process exits or the time runs out.
func (d *daemon) awaitReady() error {
	timeout := time.After(startTimeout)
	for {
		err := d.checkReady()
		if err == nil {
			return nil
		}
		select {
		case <-d.exited:
			return err
		case <-timeout:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// stop returns once the process has exited. It does nothing if none was started.
func (d *daemon) stop() {
	if d.process == nil {
		return
	}
	_ = d.process.Signal(syscall.SIGTERM)
	select {
	case <-d.exited:
	case <-time.After(stopTimeout):
		_ = d.process.Kill()
		<-d.exited
	}
}
