package tree

import "slices"

// A Tree is the descendants of Root.
type Tree struct {
	Root int
	// Children lists the children of Root's main thread, which adopts every orphan.
	Children ChildList
	// SupervisorGroup is leaderexec's process group. On a terminal the job shares it with leaderexec
	// and its caller, so it is never signalled as a whole.
	SupervisorGroup int
	// Excludes, if set, reports whether a child of Root and its descendants are outside the tree.
	Excludes func(pid int) bool
	// Commands are the processes that were started in the tree since it was last empty.
	Commands []int

	// signalled maps each process that has had the stop signal to its start time.
	signalled map[int]uint64
}

// Reset forgets the tree's commands and signals. Call it when the tree has become empty.
func (t *Tree) Reset() {
	t.Commands = nil
	t.signalled = nil
}

func (t *Tree) excludes(pid int) bool { return t.Excludes != nil && t.Excludes(pid) }

// TopLevel lists the children of Root that are in the tree, newest first. It opens no file, so it
// works when no descriptor is left. It fails if the kernel has no list of children.
func (t *Tree) TopLevel() ([]int, error) {
	pids, err := t.Children.read()
	slices.Reverse(pids)
	return slices.DeleteFunc(pids, t.excludes), err
}

// SearchTopLevel is like TopLevel, but falls back on the process table.
func (t *Tree) SearchTopLevel() []int {
	table, _ := t.readTable(func(int) {})
	return table.topLevel
}

// Members lists the tree, parents before their children. It includes the hidden children of visible
// processes. If the process table cannot be read, it returns the error with what it has found.
func (t *Tree) Members() ([]Process, error) {
	table, err := t.readTable(func(int) {})
	return table.members(childrenOf), err
}

// A processTable is one reading of the kernel's process table.
type processTable struct {
	root     int
	topLevel []int
	rows     map[int]Process
	children map[int][]int
}

// readTable reads the process table. It calls onTopLevel as soon as it finds a top-level process,
// which is normally before it has read any row.
func (t *Tree) readTable(onTopLevel func(pid int)) (processTable, error) {
	topLevel, listErr := t.TopLevel()
	for _, pid := range topLevel {
		onTopLevel(pid)
	}
	table := processTable{root: t.Root, topLevel: topLevel, rows: map[int]Process{}, children: map[int][]int{}}
	err := eachProcess(func(p Process) {
		table.rows[p.PID] = p
		table.children[p.Parent] = append(table.children[p.Parent], p.PID)
		unlistedChild := listErr != nil && p.Parent == t.Root && !t.excludes(p.PID)
		if unlistedChild || t.belongsByGroup(p) {
			onTopLevel(p.PID)
			table.topLevel = append(table.topLevel, p.PID)
		}
	})
	return table, err
}

// members lists the top-level processes and their descendants, breadth first. hiddenChildren, if
// set, supplies children that the table may lack.
func (table processTable) members(hiddenChildren func(parent int) []int) []Process {
	var members []Process
	added := map[int]bool{}
	add := func(parent int, pids []int) {
		for _, pid := range pids {
			if added[pid] {
				continue
			}
			if p, isProcess := table.lookUp(pid); isProcess {
				p.Parent = parent
				added[pid] = true
				members = append(members, p)
			}
		}
	}
	add(table.root, table.topLevel)
	for i := 0; i < len(members); i++ { // members grows during the loop.
		pid := members[i].PID
		add(pid, table.children[pid])
		if hiddenChildren != nil {
			add(pid, hiddenChildren(pid))
		}
	}
	return members
}

// lookUp returns the process with this ID, even if the table lacks it. It returns false for a
// thread: gVisor lists threads as children, and signalling each would signal their process again.
func (table processTable) lookUp(id int) (p Process, isProcess bool) {
	if p, inTable := table.rows[id]; inTable {
		return p, true
	}
	if isThread(id) {
		return Process{}, false
	}
	return LookUp(id), true
}
