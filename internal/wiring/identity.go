package wiring

import (
	"crypto/rand"
	"os"
	"os/user"
	"strconv"
	"strings"

	"leaderexec/internal/config"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/lease"
)

// identityFor returns --identity, or else a new random identity that starts with the host name.
func identityFor(c *config.Process) string {
	if c.Identity != "" {
		return c.Identity
	}
	return hostName() + "_" + strings.ToLower(rand.Text()[:6])
}

// About describes who runs this process and why, for others who look at the Lease.
func About(message string) lease.About {
	return lease.About{Message: message, User: userName(), Host: hostName()}
}

// JobOf identifies the job among all the jobs that record periods on its Lease.
func JobOf(c *config.Job, givenIdentity string) runs.Job {
	job := runs.CommandJob(c.Words, runs.Host{Name: hostName(), Identity: givenIdentity})
	if c.Cron != nil {
		return job.InCrontab(c.Cron.Crontab, c.Cron.Name)
	}
	return job
}

func hostName() string {
	host, _ := os.Hostname()
	return host
}

// userName returns the numeric ID if the user has no name, as in most containers.
func userName() string {
	current, err := user.Current()
	if err != nil {
		return strconv.Itoa(os.Getuid())
	}
	return current.Username
}
