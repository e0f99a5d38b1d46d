package crontab

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// A host answers what is needed to tell a user column from a command.
type host struct {
	// path is for a file that sets no PATH.
	path                 string
	isUser, isExecutable func(string) bool
}

func thisHost() host {
	return host{
		path: os.Getenv("PATH"),
		isUser: func(name string) bool {
			_, err := user.Lookup(name)
			return err == nil
		},
		isExecutable: func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && !info.IsDir() && info.Mode()&0o111 != 0
		},
	}
}

// maxDirectories of a PATH are searched, so that a huge one cannot stall a reload.
const maxDirectories = 64

// hasUserColumn reports whether a command starts with a user of this host, followed by a word that can start a command.
// A program in the PATH is never one, since some users are named after programs.
func (h host) hasUserColumn(command, path string) bool {
	first, rest := cutWord(command)
	if rest == "" || strings.ContainsAny(rest[:1], "-<>|&;#0123456789") {
		return false
	}
	return h.isUser(first) && !h.isProgram(first, cmp.Or(path, h.path))
}

func (h host) isProgram(name, path string) bool {
	directories := strings.SplitN(path, ":", maxDirectories+1)
	return slices.ContainsFunc(directories[:min(len(directories), maxDirectories)], func(directory string) bool {
		return h.isExecutable(filepath.Join(directory, name))
	})
}
