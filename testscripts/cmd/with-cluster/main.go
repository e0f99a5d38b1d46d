// Command with-cluster runs a command with KUBECONFIG pointing at a throwaway API server.
//
//	with-cluster COMMAND [ARG...]
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"leaderexec/testscripts/cluster"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: with-cluster COMMAND [ARG...]")
	}
	// Caught, so that the servers are stopped on the way out.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	dir, err := os.MkdirTemp("", "leaderexec-kubeconfig-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	server, err := cluster.Start()
	if err != nil {
		return err
	}
	defer server.Stop()
	kubeconfig := filepath.Join(dir, "config")
	if err := server.WriteKubeconfig(kubeconfig, cluster.Access{Namespace: "default"}); err != nil {
		return err
	}
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Process.Signal(<-signals) }()
	return command.Wait()
}
