package nest

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"leaderexec/lock/election"
	"leaderexec/supervisor"
)

func at(location string) func() string { return func() string { return location } }

// inherit sets LEADER_TERMS to the entry, as if the given process had written it.
func inherit(t *testing.T, entry string, writer int) {
	_, value, _ := strings.Cut(entry, "=")
	words := strings.Fields(value)
	for i, word := range words {
		words[i] = strings.Replace(word, strconv.Itoa(os.Getpid())+":", strconv.Itoa(writer)+":", 1)
	}
	t.Setenv(supervisor.TermsVariable, strings.Join(words, " "))
}

func TestInside(t *testing.T) {
	t.Setenv(supervisor.TermsVariable, "")
	outer := Nest{Location: at("here"), Key: "v1", SlotsOf: "pool", MutexName: "mutex"}
	entry := outer.Variable(election.Holding{Token: 7, Leases: []election.HeldLease{{Name: "pool-0"}}})[0]
	inherit(t, entry, os.Getppid())

	for _, tt := range []struct {
		name, location, lease, key string
		want                       Outer
	}{
		{"no key", "here", "pool-0", "", Outer{Token: 7, MutexName: "mutex", SameKey: true}},
		{"same key", "here", "pool-0", "v1", Outer{Token: 7, MutexName: "mutex", SameKey: true}},
		{"other key", "here", "pool-0", "v2", Outer{Token: 7, MutexName: "mutex"}},
		{"other Lease", "here", "pool-1", "", Outer{}},
		{"a slot is not the whole pool", "here", "pool", "", Outer{}},
		{"other store", "elsewhere", "pool-0", "", Outer{}},
	} {
		got, inside := Nest{Location: at(tt.location), Key: tt.key}.Inside(tt.lease)
		if got != tt.want || inside != (tt.want != Outer{}) {
			t.Errorf("%s: got %+v, %v", tt.name, got, inside)
		}
	}

	inner := Nest{Location: at("here")}
	if !inner.InsideSlot("pool") || inner.InsideSlot("pool-0") || inner.InsideWarm("pool-0") {
		t.Error("only the pool's name is marked, and only as having a slot")
	}

	const noSuchProcess = 1 << 30
	inherit(t, entry, noSuchProcess)
	if _, inside := inner.Inside("pool-0"); inside {
		t.Error("a copy of the variable counts, though its writer is no ancestor")
	}
}

func TestAWarmJobDoesNotHoldItsLease(t *testing.T) {
	t.Setenv(supervisor.TermsVariable, "")
	n := Nest{Location: at("here")}
	inherit(t, n.WarmVariable([]string{"a"}), os.Getppid())
	if _, inside := n.Inside("a"); inside || !n.InsideWarm("a") {
		t.Errorf("Inside is %v, and InsideWarm is %v", inside, n.InsideWarm("a"))
	}
}

func TestTheOwnerMayLockAgain(t *testing.T) {
	server := ServeMutex()
	for range 2 {
		if err := LockMutex(server.Name, 0, func() { t.Error("it had to wait") }); err != nil {
			t.Fatal(err)
		}
	}
	server.Close()
	if err := LockMutex(server.Name, 0, nil); err == nil {
		t.Error("a closed server gave the mutex")
	}
}
