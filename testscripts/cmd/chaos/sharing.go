package main

import (
	"errors"
	"fmt"
	"slices"

	"leaderexec/internal/clock"
	"leaderexec/testscripts/rig"
)

var sharedLeases = []string{"job", "job-0", "job-1", "job-2"}

// sharingRoles end by themselves and come again, so that the slots are always wanted.
var sharingRoles = []role{
	{name: "test-a", flags: "--lease=job --slots=3 --linger=0", job: stubborn + " -for=1500ms"},
	{name: "test-b", flags: "--lease=job --slots=3 --linger=0", job: stubborn + " -for=700ms"},
	{name: "test-c", flags: "--lease=job --slots=3", job: "-deaf -for=3s"},
	{name: "narrow", flags: "--lease=job --slots=2", job: "-deaf -for=1s"},
	{name: "deploy", flags: "--lease=job --linger=0", job: stubborn + " -for=500ms"},
	{name: "backup", flags: "--lease=job", job: "-deaf -for=300ms"},
}

// runSharing leaves it to the kernel's shared and exclusive locks to show an overlap.
func (c *chaos) runSharing() error {
	for _, r := range sharingRoles {
		c.enter(r)
	}
	c.storm()
	calm, slotted := clock.Now(), len(c.evidence.Entries(rig.Slot))
	fmt.Printf("shared terms:      %d in a slot, %d on the whole Lease\n", slotted, len(c.evidence.Entries(rig.Start))-slotted)
	var starved []error
	for _, r := range sharingRoles {
		ran := func() bool {
			return slices.ContainsFunc(c.evidence.Entries(rig.Start, r.name), func(start rig.Entry) bool { return start.At > calm })
		}
		if !rig.Await(15*leaseDuration, ran) {
			starved = append(starved, fmt.Errorf("%s has had no turn since the faults", r.name))
		}
	}
	return errors.Join(starved...)
}
