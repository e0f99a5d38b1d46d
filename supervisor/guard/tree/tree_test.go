package tree

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

// The PIDs in these tests are made up, so none of the tests sends a signal.

func TestMembersAreListedOnceWithParentsFirst(t *testing.T) {
	table := processTable{
		root:     100,
		topLevel: []int{20, 10, 20},
		rows:     map[int]Process{},
		children: map[int][]int{10: {11}, 11: {12}, 1: {99}},
	}
	for _, pid := range []int{10, 11, 12, 20, 21, 99} {
		table.rows[pid] = Process{PID: pid}
	}
	moreChildren := map[int][]int{10: {11}, 20: {21}}
	got := table.members(func(parent int) []int { return moreChildren[parent] })
	want := []Process{
		{PID: 20, Parent: 100},
		{PID: 10, Parent: 100},
		{PID: 21, Parent: 20},
		{PID: 11, Parent: 10},
		{PID: 12, Parent: 11},
	}
	if !slices.Equal(got, want) {
		t.Errorf("members = %+v, want %+v", got, want)
	}
}

func TestWhichGroupsAreKilledAsAWhole(t *testing.T) {
	const supervisorGroup, outsider, deadLeader = 5, 50, 60
	exists := func(pid int) bool { return pid == outsider }
	for _, tt := range []struct {
		name    string
		members []Process
		want    []int
	}{
		{name: "led by a member", members: []Process{{PID: 11, Group: 10}, {PID: 10, Group: 10}}, want: []int{10}},
		{name: "its leader is dead", members: []Process{{PID: 10, Group: deadLeader}}, want: []int{deadLeader}},
		{name: "led by an outsider", members: []Process{{PID: 10, Group: outsider}}},
		{name: "the supervisor's", members: []Process{{PID: 10, Group: supervisorGroup}}},
		{name: "not real groups", members: []Process{{PID: 10, Group: 1}, {PID: 11}, {PID: 12, Group: -1}}},
	} {
		tree := Tree{SupervisorGroup: supervisorGroup}
		if got := tree.ownGroups(tt.members, exists); !slices.Equal(got, tt.want) {
			t.Errorf("%s: groups = %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestIsStraySleep(t *testing.T) {
	tree := Tree{Root: 1}
	sleep := Process{PID: 10, Parent: 1, name: "sleep"}
	for _, tt := range []struct {
		name    string
		members []Process // The first is the one to judge.
		want    bool
	}{
		{name: "alone", members: []Process{sleep}, want: true},
		{name: "with a dead child", members: []Process{sleep, {PID: 11, Parent: 10, Zombie: true}}, want: true},
		{name: "with a live child", members: []Process{sleep, {PID: 11, Parent: 10}}},
		{name: "with a parent in the job", members: []Process{{PID: 10, Parent: 9, name: "sleep"}}},
		{name: "a zombie", members: []Process{{PID: 10, Parent: 1, name: "sleep", Zombie: true}}},
		{name: "another program", members: []Process{{PID: 10, Parent: 1, name: "gzip"}}},
	} {
		if got := tree.IsStraySleep(tt.members[0], tt.members); got != tt.want {
			t.Errorf("%s: IsStraySleep = %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestAReusedPIDHasNotBeenSignalled(t *testing.T) {
	var tree Tree
	first := Process{PID: 10, Started: 1}
	tree.MarkSignalled(first)
	if !tree.WasSignalled(first) {
		t.Error("the signal was not recorded")
	}
	if tree.WasSignalled(Process{PID: 10, Started: 2}) {
		t.Error("a later process with the same PID counts as signalled")
	}
	tree.Reset()
	if tree.WasSignalled(first) {
		t.Error("Reset kept the signal")
	}
}

func TestSurvivorsAreReportedOnceForEachCause(t *testing.T) {
	job := []Process{{PID: 10, name: "job"}}
	reached := Sweep{Reached: job}
	refused := Sweep{Refused: job, errno: syscall.EPERM}
	var progress KillProgress
	for _, step := range []struct {
		name                string
		sweep               Sweep
		elapsed             time.Duration
		changed, unkillable bool
	}{
		{name: "an early refusal may be a zombie's", sweep: refused, elapsed: refusedAfter - 1},
		{name: "a process may be slow to exit", sweep: reached, elapsed: stuckAfter - 1},
		{name: "then it is stuck", sweep: reached, elapsed: stuckAfter, changed: true},
		{name: "still stuck", sweep: reached, elapsed: time.Minute},
		{name: "a refusal replaces that", sweep: refused, elapsed: time.Minute, changed: true, unkillable: true},
		{name: "still refused", sweep: refused, elapsed: time.Hour, unkillable: true},
	} {
		changed := progress.updateSurvivors(step.sweep, step.elapsed)
		unkillable := errors.Is(progress.Survivors, ErrUnkillable)
		if changed != step.changed || unkillable != step.unkillable {
			t.Fatalf("%s: changed = %v, Survivors = %v", step.name, changed, progress.Survivors)
		}
	}
}

func TestNames(t *testing.T) {
	sh := Process{PID: 7, name: "sh"}
	for want, processes := range map[string][]Process{
		"":                                     nil,
		"sh (PID 7), a hidden process (PID 8)": {sh, {PID: 8}},
		"sh (PID 7), sh (PID 7), sh (PID 7), sh (PID 7), sh (PID 7), 2 more": slices.Repeat([]Process{sh}, 7),
	} {
		if got := Names(processes); got != want {
			t.Errorf("Names = %q, want %q", got, want)
		}
	}
}

func TestKilledNamesTheFirstProcessOnceAndSkipsThoseAlreadyGone(t *testing.T) {
	sweep := Sweep{
		firstKilled: Process{PID: 10, name: "sh"},
		members:     []Process{{PID: 10, Group: -1}, {PID: 11, Group: -1}, {PID: 12, Group: 10, name: "job"}},
	}
	if got, want := sweep.Killed(), "sh (PID 10), job (PID 12)"; got != want {
		t.Errorf("Killed = %q, want %q", got, want)
	}
}

func TestAncestry(t *testing.T) {
	if !Descends(os.Getppid()) {
		t.Error("this process does not descend from its parent")
	}
	if Descends(os.Getpid()) {
		t.Error("this process descends from itself")
	}
	if Find(os.Getpid()).HasExited() {
		t.Error("this process has exited")
	}
}
