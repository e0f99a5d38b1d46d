package crontab

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// A host knows this machine's users and programs, which is needed to tell a user column from a
// command. Tests use a fake one.
type host struct {
	// path is the PATH for a file that does not set one.
	path         string
	isUser       func(name string) bool
	isExecutable func(path string) bool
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

// hasUserColumn reports whether a command starts with the name of a user, followed by a word that can
// start a command. A program in the PATH never counts, since some users are named after programs.
func (h host) hasUserColumn(command, path string) bool {
	first, rest := cutWord(command)
	if rest == "" || strings.ContainsAny(rest[:1], "-<>|&;#0123456789") {
		return false
	}
	return h.isUser(first) && !h.isInPath(first, cmp.Or(path, h.path))
}

// maxPathDirectories limits the search of a PATH, so that a huge one cannot stall a reload.
const maxPathDirectories = 64

func (h host) isInPath(name, path string) bool {
	directories := strings.SplitN(path, ":", maxPathDirectories+1)
	directories = directories[:min(len(directories), maxPathDirectories)]
	return slices.ContainsFunc(directories, func(directory string) bool {
		return h.isExecutable(filepath.Join(directory, name))
	})
}
