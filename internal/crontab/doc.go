// Package crontab parses a user's crontab file. Each line either means what it does to cronie, or is
// rejected with its line number. Errors and warnings never quote a command or a variable's value,
// which may contain a password.
//
// Read crontab.go for the result and parser.go for how lines are classified. Then spec.go, command.go
// and variables.go each parse one part of a line, and names.go and program.go give each job its name.
package crontab
