package guard

import (
	"os"
	"slices"
)

// Descends reports whether this process descends from the given one.
func Descends(ancestor int) bool {
	for pid := os.Getppid(); pid > 0; {
		if pid == ancestor {
			return true
		}
		p, ok := readProcess(pid)
		if !ok {
			return false
		}
		pid = p.parent
	}
	return false
}

// Beside reports whether some process that is neither this one nor an ancestor
// of it descends from root and matches. It sees only what /proc shows.
func Beside(root int, matches func(pid int, name string) bool) bool {
	all := tree{root: root, children: noChildList}
	members, _ := all.members(func(int) {}, func(int) []int { return nil })
	return slices.ContainsFunc(members, func(p process) bool {
		return p.pid != os.Getpid() && !p.zombie && matches(p.pid, p.name) && !Descends(p.pid)
	})
}
