package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock/election"
	"leaderexec/supervisor/guard/keeper"
)

// termVariables describe one term, so an outer leaderexec's must not show through.
var termVariables = []string{
	"LEADER_LEASE", "LEADER_FENCING_TOKEN", "LEADER_SLOT", "LEADER_PERIOD", "LEADER_HOLDER", "LEADER_EXIT_CODE", "LEADER_REASON", "LEADER_HELD",
	"LEADER_PERIOD_LOCAL", "LEADER_PID", keeper.PipeVariable,
}

// StandbyEnvironment is for a program that runs outside a term.
func (p *Plan) StandbyEnvironment() []string {
	return slices.DeleteFunc(WithVariables(p.Env, "LEADER_IDENTITY="+p.Election.Identity), func(entry string) bool {
		return slices.Contains(termVariables, variableName(entry))
	})
}

// HeldVariables name the Leases and the token.
func HeldVariables(held election.Holding) []string {
	return []string{"LEADER_LEASE=" + leaseNames(held), "LEADER_FENCING_TOKEN=" + strconv.FormatUint(held.Token, 10)}
}

func (p *Plan) environment(held election.Holding) []string {
	variables := HeldVariables(held)
	for _, more := range p.Variables {
		variables = append(variables, more(held)...)
	}
	return WithVariables(p.StandbyEnvironment(), variables...)
}

func (t *Term) jobEnvironment() []string {
	if warm := t.Plan.Warm; warm != nil {
		return warm.environment(t.Plan)
	}
	return t.Env
}

// besideEnvironment is for hooks and checks, which may need to find the job.
func (t *Term) besideEnvironment() []string {
	if !t.machine.JobIsUp() {
		return t.Env
	}
	return WithVariables(t.Env, "LEADER_PID="+strconv.Itoa(t.jobPID))
}

// SlotVariable tells the job which slot it has.
func SlotVariable(held election.Holding) []string {
	return []string{"LEADER_SLOT=" + strconv.Itoa(held.Slot)}
}

// WithVariables returns env with the given NAME=value entries in place of any of those names.
func WithVariables(env []string, variables ...string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return slices.ContainsFunc(variables, func(v string) bool { return variableName(v) == variableName(entry) })
	}), variables...)
}

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

func leaseNames(held election.Holding) string {
	names := make([]string, len(held.Leases))
	for i, lease := range held.Leases {
		names[i] = lease.Name
	}
	return strings.Join(names, ",")
}

// TermsVariable lists the terms that a process runs under.
const TermsVariable = "LEADER_TERMS"

// OuterTerms is that variable without this process's term.
func OuterTerms() string { return TermsVariable + "=" + os.Getenv(TermsVariable) }
