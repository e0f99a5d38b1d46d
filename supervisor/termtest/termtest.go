// Package termtest lets the simulation run the real rules of a term, which are internal to the supervisor.
package termtest

import "leaderexec/supervisor/internal/term"

//nolint:revive // The rules' own types, which are described there.
type (
	Machine = term.Machine
	Config  = term.Config
	Action  = term.Action
	Ending  = term.Ending
	Exit    = term.Exit
	Signal  = term.Signal
)

// The kinds of Action that are more than news.
const (
	SetDeadlines      = term.SetDeadlines
	StartJob          = term.StartJob
	StartHook         = term.StartHook
	Tell              = term.Tell
	NeverTell         = term.NeverTell
	Forward           = term.Forward
	AskToStop         = term.AskToStop
	StopTree          = term.StopTree
	StartStoppingHook = term.StartStoppingHook
	RunBefore         = term.RunBefore
	RunAfter          = term.RunAfter
	EndHook           = term.EndHook
	Release           = term.Release
)

// The states that the simulation tells apart.
const (
	StandingBy = term.StandingBy
	Running    = term.Running
	Over       = term.Over
)

// New returns a Machine that is standing by.
func New(config Config) *Machine { return term.New(config) }
