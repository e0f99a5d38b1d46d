// Package output captures what a job prints, in bounded memory, on its way to stdout and stderr.
//
// Read recording.go first, and then pipe.go, which feeds a [Recording]. passthrough.go is for the job
// of a command line, and labelled.go for the jobs of a crontab.
package output
