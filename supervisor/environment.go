package supervisor

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"leaderexec/lock/election"
	"leaderexec/supervisor/guard/keeper"
)

// termVariables describe one particular term. They are removed from the inherited environment, so
// that the values of an outer leaderexec do not show through.
var termVariables = []string{
	"LEADER_LEASE", "LEADER_FENCING_TOKEN", "LEADER_SLOT", "LEADER_PERIOD", "LEADER_PERIOD_LOCAL",
	"LEADER_HOLDER", "LEADER_EXIT_CODE", "LEADER_REASON", "LEADER_HELD", "LEADER_PID", keeper.PipeVariable,
}

// StandbyEnvironment returns the environment for a program that runs outside a term.
func (p Plan) StandbyEnvironment() []string {
	env := WithVariables(p.Job.Env, "LEADER_IDENTITY="+p.Election.Identity)
	return slices.DeleteFunc(env, func(entry string) bool {
		return slices.Contains(termVariables, variableName(entry))
	})
}

func (p Plan) termEnvironment(held election.Holding) []string {
	variables := HeldVariables(held)
	for _, source := range p.Job.Variables {
		variables = append(variables, source(held)...)
	}
	return WithVariables(p.StandbyEnvironment(), variables...)
}

func (p Plan) warmEnvironment() []string {
	return WithVariables(p.StandbyEnvironment(), p.Job.Warm.Variables...)
}

// HeldVariables returns the variables that name a term's Leases and its fencing token.
func HeldVariables(held election.Holding) []string {
	return []string{
		"LEADER_LEASE=" + leaseNames(held),
		"LEADER_FENCING_TOKEN=" + strconv.FormatUint(held.Token, 10),
	}
}

// SlotVariable is the VariableSource that tells the job which slot it has.
func SlotVariable(held election.Holding) []string {
	return []string{"LEADER_SLOT=" + strconv.Itoa(held.Slot)}
}

// TermsVariable lists the terms that a process runs under. Package nest defines its format.
const TermsVariable = "LEADER_TERMS"

// OuterTerms returns the entry for TermsVariable as this process inherited it, so without this
// process's own term.
func OuterTerms() string { return TermsVariable + "=" + os.Getenv(TermsVariable) }

// WithVariables returns a copy of env with the given NAME=value entries, which replace any existing
// entries of the same names.
func WithVariables(env []string, variables ...string) []string {
	replaced := map[string]bool{}
	for _, variable := range variables {
		replaced[variableName(variable)] = true
	}
	kept := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return replaced[variableName(entry)] })
	return append(kept, variables...)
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
