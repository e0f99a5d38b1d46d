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

var (
	userName    = pattern(`^[A-Za-z_][\w.-]{0,31}$`)
	commonUsers = strings.Fields("root www-data www nobody daemon apache postgres ubuntu ec2-user admin pi")
	// commonPrograms may be missing on a host that only checks the file. Their first argument is often a program's name too.
	commonPrograms = pattern(`^(php|python|ruby|perl|node|bash|zsh|ksh|java|npm|npx|yarn|pnpm|bun|deno|go|make|rake|bundle|composer|drush|wp|uv|` +
		`poetry|pipenv|docker|podman|kubectl|git|mail|sudo|doas|gosu|su-exec|chronic|cronic|run-one|nice|ionice|nohup|env|flock|timeout|systemd-cat|leaderexec)[0-9.]*$`)
	builtins = strings.Fields("cd test source export set unset umask ulimit exec eval command type time trap " +
		"echo printf kill true false read wait if for while until case")
)

// hasUserColumn guesses whether a command starts with a user's name. A program in the PATH is never one.
func (h host) hasUserColumn(command, path string) bool {
	path = cmp.Or(path, h.path)
	first, rest := cutWord(command)
	second, _ := cutWord(rest)
	switch {
	case !userName().MatchString(first) || second == "" || strings.ContainsAny(second[:1], "-<>|&;#0123456789"):
		return false
	case commonPrograms().MatchString(first) || h.isProgram(first, path):
		return false
	case slices.Contains(commonUsers, first) || h.isUser(first):
		return true
	case filepath.IsAbs(second):
		return slices.Contains([]string{"bin", "sbin"}, filepath.Base(filepath.Dir(second)))
	}
	return second == "[" || commonPrograms().MatchString(second) || h.isProgram(second, path)
}

func (h host) isProgram(name, path string) bool {
	directories := strings.SplitN(path, ":", maxDirectories+1)
	return slices.Contains(builtins, name) || slices.ContainsFunc(directories[:min(len(directories), maxDirectories)], func(directory string) bool {
		return h.isExecutable(filepath.Join(directory, name))
	})
}
