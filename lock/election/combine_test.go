package election_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// adviser gives the same advice every time.
type adviser struct {
	election.Base
	advice election.Advice
}

func (a adviser) Waiting(election.View) election.Advice { return a.advice }

func TestAdviceDoesNotDependOnTheOrderOfFeatures(t *testing.T) {
	features := election.Features{
		adviser{advice: election.Advice{NotBefore: 30, Eligibility: election.Eligibility{Trial: true}}},
		adviser{advice: election.Advice{NotBefore: 20, Read: election.ReadOften}},
		adviser{advice: election.Advice{AskAgain: 5, Eligibility: election.Eligibility{Level: election.LastResort, Reason: "failed"}}},
		adviser{advice: election.Advice{Eligibility: election.Eligibility{Level: election.Ineligible, Reason: "loading"}}},
	}
	want := election.Advice{
		Eligibility: election.Eligibility{Level: election.Ineligible, Reason: "loading", Trial: true},
		NotBefore:   30,
		AskAgain:    20,
		Read:        election.ReadOften,
	}
	for range 2 {
		got := features.Waiting(election.View{Now: lease.Now{Mono: 10}})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		slices.Reverse(features)
	}
}

func TestOnlyAnEligibleCandidatePreempts(t *testing.T) {
	preempter := adviser{advice: election.Advice{Preempt: func(annotations lease.Annotations) { annotations["asked"] = "yes" }}}
	for level, want := range map[election.Level]bool{election.Eligible: true, election.LastResort: false, election.Ineligible: false} {
		other := adviser{advice: election.Advice{Eligibility: election.Eligibility{Level: level}}}
		tb := newTable(t, heldBy("other", 15), preempter, other)
		tb.serve(election.Read)
		if asks := tb.out != nil && tb.out.Record.Annotations["asked"] != ""; asks != want {
			t.Errorf("at level %d, asking the holder to yield is %v", level, asks)
		}
	}
}

func TestAnIneligibleCandidateLeavesAFreeLeaseAlone(t *testing.T) {
	ineligible := adviser{advice: election.Advice{Eligibility: election.Eligibility{Level: election.Ineligible}}}
	tb := newTable(t, lease.Record{}, ineligible)
	tb.serve(election.Read)
	tb.at(time.Hour)
	tb.wantNoWrite()
	tb.want(election.Waiting, 0)
}
