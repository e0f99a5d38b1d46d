package postgres

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAlarms(t *testing.T) {
	at := key{Namespace: "n", Name: "a"}
	withTable := layout{schema: ownSchema, hasSequence: true}
	for name, tt := range map[string]struct {
		events func(*alarms)
		want   []string
	}{
		"a new database":            {func(a *alarms) { a.observeLayout(layout{}) }, nil},
		"two tables from the start": {func(a *alarms) { a.observeLayout(layout{twoTables: true}) }, nil},
		"only the sequence is left": {
			func(a *alarms) { a.observeLayout(layout{hasSequence: true}) },
			[]string{alarmDisappeared},
		},
		"the table is dropped and recreated": {func(a *alarms) {
			a.observeLayout(withTable)
			a.observeTable(1)
			a.observeLayout(layout{})
			a.observeLayout(withTable)
			a.observeTable(2)
		}, []string{alarmDisappeared}},
		"a dump is restored": {func(a *alarms) {
			a.observeTable(1)
			a.observeVersion(at, 9, 1)
			a.observeTable(2)
			a.observeVersion(at, 5, 1)
		}, []string{alarmReplaced}},
		"versions fall twice in one epoch": {func(a *alarms) {
			a.observeVersion(at, 9, 1)
			a.observeVersion(at, 5, 1)
			a.observeVersion(at, 4, 1)
		}, []string{alarmRestored}},
		"a version falls in a failover": {func(a *alarms) {
			a.observeVersion(at, 9, 1)
			a.observeVersion(at, 5, 2)
		}, []string{alarmFailedOver}},
	} {
		var logged []string
		a := newAlarms(func(message string) { logged = append(logged, message) })
		tt.events(&a)
		if !slices.Equal(logged, tt.want) {
			t.Errorf("%s: got %q, want %q", name, logged, tt.want)
		}
	}
}

func TestLoginAlarm(t *testing.T) {
	isolateEnvironment(t)
	address := must(ParseAddress("postgres://u:secret@h/d"))
	refused := serverError(invalidPassword)
	for name, tt := range map[string]struct {
		logins []error // Three seconds apart.
		want   bool
	}{
		"refused briefly":      {[]error{refused, refused}, false},
		"refused for longer":   {[]error{refused, refused, refused}, true},
		"a success in between": {[]error{refused, nil, refused}, false},
		"an outage in between": {[]error{refused, io.EOF, refused}, true},
		"only an outage":       {[]error{io.EOF, io.EOF, io.EOF}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			raised := false
			a := newAlarms(func(string) { raised = true })
			for _, err := range tt.logins {
				a.observeLogin(err, address)
				time.Sleep(3 * time.Second) // On synctest's clock.
			}
			if raised != tt.want {
				t.Errorf("%s: got %t", name, raised)
			}
		})
	}
}
