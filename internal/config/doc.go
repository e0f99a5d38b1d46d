// Package config parses the command line and the LEADEREXEC_ environment variables into a typed
// [Config]. It rejects malformed or contradictory input and fills in defaults. It starts nothing.
//
// Read config.go first. A Config embeds a [Process], with the settings that exist once per process,
// and a [Job], with those that may differ between the jobs of a crontab.
//
// To add a flag, add a field to Process or Job and a row to options.go. The row gives the flag its
// variable, help text and shell completion. Then run "go test ./internal/help -update".
package config
