// Command leaderexec runs a command only while it holds a Kubernetes Lease.
package main

import (
	"os"

	"leaderexec/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
