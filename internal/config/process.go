package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"leaderexec/internal/logging"
	"leaderexec/lock/store/postgres"
)

// Process holds the settings that exist once per process. All the jobs of a crontab share them.
type Process struct {
	// Identity is --identity. It is empty if a random identity is to be used.
	Identity string

	// Where the Leases are stored: in PostgreSQL if Database is set, in the directory Local if that
	// is set, and otherwise in the Kubernetes cluster that Kubeconfig and Context select.
	Database            *postgres.Address
	Local               string
	Kubeconfig, Context string
	Namespace           string
	// databaseURL is the text that Database was parsed from. It may contain a password.
	databaseURL string

	// Crontab is the path given to --crontab.
	Crontab string
	DryRun  bool

	// The HTTP listener.
	Listen    string
	Advertise Address

	// The label on the leader's pod.
	PodLabel PodLabel
	PodName  string

	LogLevel  logging.Level
	LogFormat logging.Format
	quiet     bool
}

// setStore parses --store.
func setStore(c *Config, text string) error {
	address, err := postgres.ParseAddress(text)
	if err != nil {
		return err
	}
	c.Database = address
	c.databaseURL = text
	return nil
}

// storeVariable is the environment variable of --store.
const storeVariable = VariablePrefix + "STORE"

// StoreVariable returns the environment entry that passes --store on to a stand-in, or nil without
// --store. A flag would show the password to every user of the machine.
func (p *Process) StoreVariable() []string {
	if p.databaseURL == "" {
		return nil
	}
	return []string{storeVariable + "=" + p.databaseURL}
}

// InheritedEnv returns this process's environment as a job should inherit it. Of our own variables
// it keeps only those for the connection, timing and logging. The others would make a leaderexec
// inside the job repeat this one's hooks, keys and Lease.
func (*Process) InheritedEnv() []string {
	return inheritedEnv(os.Environ())
}

func inheritedEnv(environ []string) []string {
	inherited := inheritedVariables()
	var env []string
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, VariablePrefix) && !slices.Contains(inherited, name) {
			continue
		}
		env = append(env, withAbsolutePath(entry))
	}
	return env
}

// inheritedVariables lists those of our variables that reach the job.
func inheritedVariables() []string {
	var names []string
	for _, group := range runGroups() {
		if !group.inherited {
			continue
		}
		for _, option := range group.Options {
			names = append(names, option.variable())
		}
	}
	return names
}

// withAbsolutePath makes the path in an entry for --local or --kubeconfig absolute. If the job
// changed its directory, a relative path would silently refer to different Leases.
func withAbsolutePath(entry string) string {
	name, value, _ := strings.Cut(entry, "=")
	value = strings.TrimSpace(value)
	isPath := name == VariablePrefix+"LOCAL" || name == VariablePrefix+"KUBECONFIG"
	if !isPath || value == "" {
		return entry
	}
	path, err := filepath.Abs(value)
	if err != nil {
		return entry
	}
	return name + "=" + path
}
