package history

import (
	"strings"
	"testing"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

func TestTheLongestTermsFitAndAreListedNewestFirst(t *testing.T) {
	long := strings.Repeat("x", 1000)
	r := lease.Record{Notes: lease.Notes{}}
	for exit := range maxTerms + 2 {
		Recorder{}.Closing(lease.Closing{
			Spec:    lease.Spec{Holder: long},
			Term:    lease.TermNote{About: lease.About{Message: long, User: long, Host: long}},
			Outcome: lease.Outcome{Reason: lease.Exited, Exit: exit},
		}, r.Notes)
	}
	Recorder{}.Closing(lease.Closing{}, r.Notes) // A release before any term began is not listed.
	terms := Of(r)
	if len(terms) != maxTerms || terms[0].Exit != maxTerms+1 {
		t.Errorf("got %+v", terms)
	}
}

func TestAnInvalidHistoryIsReplaced(t *testing.T) {
	tooLong := `{"terms":[{"holder":"` + strings.Repeat("x", historyAnnotation.MaxLength) + `"}]}`
	for _, text := range []string{"garbage", tooLong} {
		r := lease.Record{Notes: lease.Notes{"history": text}}
		Recorder{}.Closing(lease.Closing{Outcome: lease.Abandoned}, r.Notes)
		if terms := Of(r); len(terms) != 1 || terms[0].Reason != lease.Died {
			t.Errorf("got %+v", terms)
		}
	}
}

func TestLastSuccess(t *testing.T) {
	const (
		plain    = `{"succeededAt":300}`
		schedule = `{"text":"1h"}`
		run      = `{"runs":[{"key":"k","result":"succeeded","at":100}]}`
	)
	for _, tt := range []struct {
		name        string
		annotations lease.Notes
		want        time.Time
	}{
		{name: "never"},
		{name: "a plain run", annotations: lease.Notes{"history": plain}, want: time.Unix(300, 0)},
		{name: "a key", annotations: lease.Notes{"keys": run}, want: time.Unix(100, 0)},
		{name: "a plain run on a schedule's Lease", annotations: lease.Notes{"history": plain, "schedule": schedule}},
		{name: "a period", annotations: lease.Notes{"history": plain, "periods": run}, want: time.Unix(100, 0)},
		{name: "a trigger", annotations: lease.Notes{"trigger": plain, "periods": run}, want: time.Unix(300, 0)},
	} {
		if got := LastSuccess(lease.Record{Version: 1, Notes: tt.annotations}); !got.Equal(tt.want) {
			t.Errorf("%s: got %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestTypedNames(t *testing.T) {
	feature := TypedNames{Typed: map[string]string{"feature-x": "feature/x"}}
	for name, want := range map[string]string{"feature-x": "feature/x", "main": "main"} {
		r := lease.Record{Name: name, Notes: lease.Notes{}}
		feature.Acquiring(election.View{Name: name}, nil, r.Notes)
		if got := TypedNameOf(r); got != want {
			t.Errorf("%s was typed as %q, want %q", name, got, want)
		}
	}
}
