package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

var operationsByName = map[string]operation{
	"update": updating, "insert": inserting, "delete": deleting,
	"stamp": stamping, "listen": listening, "get": getting, "list": listing,
}

// parseRequests reads words of the form OPERATION:LEASE. A final ! makes the request isolated.
func parseRequests(text string) (requests []*request, words map[*request]string) {
	words = map[*request]string{}
	for word := range strings.FieldsSeq(text) {
		plain, isolated := strings.CutSuffix(word, "!")
		op, name, _ := strings.Cut(plain, ":")
		r := &request{
			operation: operationsByName[op],
			change:    change{Namespace: "n", Name: name},
			isolated:  isolated,
			reply:     make(chan reply, 1),
		}
		requests = append(requests, r)
		words[r] = word
	}
	return requests, words
}

func TestGroupRequests(t *testing.T) {
	for _, tt := range []struct{ name, batch, groups, postponed string }{
		{name: "renewals go first", batch: "get:a insert:b update:c", groups: "update:c | insert:b | get:a"},
		{name: "one statement each", batch: "get:b update:c get:a get:a", groups: "update:c | get:b get:a get:a"},
		{name: "a read follows a write of its row", batch: "get:a update:a", groups: "update:a | get:a"},
		{name: "lists and stamps stay apart", batch: "list list stamp stamp", groups: "stamp | stamp | list | list"},
		{name: "an isolated request", batch: "get:a get:b! get:c get:d", groups: "get:a | get:b! | get:c get:d"},
		{
			name:      "one write a row",
			batch:     "delete:a update:a update:b update:a",
			groups:    "update:a update:b",
			postponed: "update:a delete:a",
		},
	} {
		requests, words := parseRequests(tt.batch)
		format := func(groups ...group) string {
			var texts []string
			for _, g := range groups {
				var text []string
				for _, r := range g {
					text = append(text, words[r])
				}
				texts = append(texts, strings.Join(text, " "))
			}
			return strings.Join(texts, " | ")
		}
		groups, postponed := groupRequests(requests)
		if format(groups...) != tt.groups || format(postponed) != tt.postponed {
			t.Errorf("%s: got %q, with %q postponed", tt.name, format(groups...), format(postponed))
		}
	}
}

func TestNeedsCreation(t *testing.T) {
	for _, tt := range []struct {
		relations, batch string
		want             bool
	}{
		{"", "get:a update:a delete:a list", false},
		{"", "get:a insert:a", true},
		{ownSchema.sequence(), "insert:a", true},
		{ownSchema.table(), "get:a delete:a", false},
		{ownSchema.table(), "update:a", true},
		{publicSchema.table() + " " + ownSchema.sequence(), "insert:a", true},
		{publicSchema.table() + " " + publicSchema.sequence(), "insert:a", false},
		{publicSchema.table() + " " + ownSchema.table(), "insert:a", false},
	} {
		var l layout
		l.locateTable(strings.Fields(tt.relations))
		batch, _ := parseRequests(tt.batch)
		if got := needsCreation(l, batch); got != tt.want {
			t.Errorf("%q with the relations %q: got %t", tt.batch, tt.relations, got)
		}
	}
}

// offlineSession has no goroutine and no server. Tests hand it results directly.
func offlineSession() *session {
	s := newSession(nil, func(string) {})
	s.connection = &connection{PgConn: new(pgconn.PgConn), layoutIsCurrent: true}
	return s
}

// textRow splits values at commas. An empty value is NULL.
func textRow(text string) (values row) {
	for value := range strings.SplitSeq(text, ",") {
		if value == "" {
			values = append(values, nil)
		} else {
			values = append(values, []byte(value))
		}
	}
	return values
}

func TestAnswerWrites(t *testing.T) {
	s := offlineSession()
	g, _ := parseRequests("update:written update:changed update:locked")
	rows := []row{textRow("n,written,7"), textRow("n,written,"), textRow("n,locked,")}
	must(0, s.answerGroup(g, result{rows: rows}))
	for i, want := range []reply{{version: 7}, {err: lease.ErrConflict}, {err: errRowLocked}} {
		if got := <-g[i].reply; got.version != want.version || !errors.Is(got.err, want.err) {
			t.Errorf("%s: got %+v, want %+v", g[i].Name, got, want)
		}
	}
}

func TestUnacknowledgedWriteMustBeConfirmed(t *testing.T) {
	s := offlineSession()
	write := func(base, version uint64, kind trust.WriteKind, warning string) error {
		r := newWrite(trust.Write{Kind: kind, Key: key{Namespace: "n", Name: "a"}, Record: lease.Record{Version: base}})
		r.reply = make(chan reply, 1)
		return s.answerGroup(group{&r}, result{rows: []row{textRow(fmt.Sprint("n,a,", version))}, warning: warning})
	}
	readsAsUnconfirmed := func(version uint64) bool {
		g, _ := parseRequests("get:a")
		values := textRow(fmt.Sprintf("1,,,1,100,f,f,n,a,%d,me,15,1,2,3,{}", version))
		must(0, s.answerGroup(g, result{rows: []row{values}}))
		return (<-g[0].reply).inDoubt
	}

	if err := write(5, 6, trust.Swap, "canceling wait"); !errors.Is(err, errUnacknowledged) {
		t.Fatalf("a commit with a warning gave %v", err)
	}
	if readsAsUnconfirmed(5) || !readsAsUnconfirmed(6) {
		t.Error("only the version that the write may have made should be in doubt")
	}
	_ = write(6, 6, trust.Confirm, "canceling wait")
	if !readsAsUnconfirmed(6) {
		t.Error("a confirmation with a warning was believed")
	}
	must(0, write(6, 6, trust.Confirm, ""))
	if readsAsUnconfirmed(6) {
		t.Error("an acknowledged confirmation was not believed")
	}
}

func TestUntrustworthyReads(t *testing.T) {
	for state, want := range map[string]error{
		"1,,,1,100,f": nil,
		",,,1,100,f":  trust.ErrStandby,
		"1,,,2,100,f": errTwoTables,
		"1,,,1,100,t": trust.ErrRowSecurity,
	} {
		g, _ := parseRequests("get:a")
		err := offlineSession().answerGroup(g, result{rows: []row{textRow(state + ",f,,,,,,,,,")}})
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", state, err, want)
		}
	}
}

func TestFailOrRetry(t *testing.T) {
	const manyTimes = 10
	for _, tt := range []struct {
		code    code
		batch   string
		retries int
	}{
		{serializationFailure, "update:a", manyTimes},
		{undefinedTable, "update:a", 2},
		{untranslatableCharacter, "insert:a insert:b", 1}, // Once more, in a statement of its own.
		{untranslatableCharacter, "insert:a", 0},
		{lockNotAvailable, "insert:a", 0},
		{diskFull, "update:a", 0},
	} {
		s := offlineSession()
		requests, _ := parseRequests(tt.batch)
		first := requests[0]
		retries := 0
		for ; retries < manyTimes; retries++ {
			groups, _ := groupRequests(requests)
			s.failOrRetry(t.Context(), groups[0], serverError(tt.code))
			if len(first.reply) > 0 {
				break
			}
			requests = s.takeQueue()
		}
		if retries != tt.retries {
			t.Errorf("%s for %q: got %d retries, want %d", tt.code, tt.batch, retries, tt.retries)
		}
	}
}

func TestWatcherKeepsAPendingRead(t *testing.T) {
	at := key{Namespace: "n", Name: "a"}
	first, second := &lease.Record{Version: 1}, &lease.Record{Version: 2}
	for name, tt := range map[string]struct{ earlier, later, want *lease.Record }{
		"two writes of this process":   {earlier: first, later: second, want: second},
		"a write, then a notification": {earlier: first},
		"a notification, then a write": {later: second},
	} {
		w := newWatcher(at)
		w.add(at, tt.earlier)
		w.add(at, tt.later)
		if got, isPending := w.pending[at]; !isPending || got != tt.want {
			t.Errorf("%s: got %v, want %v", name, got, tt.want)
		}
	}
}
