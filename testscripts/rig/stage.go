package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"leaderexec/testscripts/cluster"
)

// A Stage is the environment of the chaos run and the benchmark: freshly built programs and a
// throwaway API server.
type Stage struct {
	Dir    string
	Server *cluster.Cluster
}

// Play sets a Stage up, runs play, clears everything away and returns an exit status.
func Play(play func(*Stage) error) int {
	dir, err := os.MkdirTemp("", "leaderexec-stage-")
	stage := &Stage{Dir: dir}
	defer os.RemoveAll(dir)
	defer KillDescendants()
	interrupted, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	const helpers = "leaderexec/testscripts/cmd/"
	if err == nil {
		// As a release is built.
		err = errors.Join(AdoptOrphans(), Build(filepath.Join(dir, "bin"), true, "-ldflags=-s -w", "-tags=urfave_cli_no_docs",
			"leaderexec", helpers+"witness", helpers+"stock", helpers+"floor", helpers+"host"))
	}
	if err == nil {
		stage.Server, err = cluster.Start()
	}
	if err == nil {
		defer stage.Server.Stop()
		done := make(chan error, 1)
		go func() {
			defer func() {
				if cause := recover(); cause != nil {
					done <- fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			done <- play(stage)
		}()
		select {
		case err = <-done:
		case <-interrupted.Done():
			err = errors.New("interrupted")
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// Program returns the path of a program that was built.
func (s *Stage) Program(name string) string { return filepath.Join(s.Dir, "bin", name) }

// NewEvidence makes an empty directory.
func (s *Stage) NewEvidence() Evidence { return Evidence(Must(os.MkdirTemp(s.Dir, "evidence-"))) }

// Kubeconfig writes a kubeconfig file, and returns its path.
func (s *Stage) Kubeconfig(access cluster.Access) string {
	path := filepath.Join(Must(os.MkdirTemp(s.Dir, "access-")), "kubeconfig")
	Must(0, s.Server.WriteKubeconfig(path, access))
	return path
}

// Command prepares a command that sees only the given kubeconfig.
func (s *Stage) Command(kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = CleanEnv(s.Dir, "KUBECONFIG="+kubeconfig)
	return cmd
}

// FreePort returns a port on 127.0.0.1 that nothing listens on.
func FreePort() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// Must panics on an error: it is for faults of the rig, not of what it tests.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
