package postgres

import (
	"fmt"
	"time"

	"leaderexec/lock/store/postgres/trust"
)

const (
	// loginGracePeriod allows time to change a password on the server and then in its file.
	loginGracePeriod = 5 * time.Second
	// alarmInterval keeps a lasting problem from flooding the log.
	alarmInterval = time.Minute
)

const (
	whatWasLost = "keys, holds and pauses were lost, so work that has been done may run again, " +
		`and a freeze may be over. Check them with "leaderexec status"`
	useOwnDatabase = ", and give the Leases a database of their own"

	alarmDisappeared = "the table " + tableName + " has disappeared; its " + whatWasLost + useOwnDatabase
	alarmReplaced    = "the table " + tableName + " has been replaced, as by a restore; " +
		"its latest " + whatWasLost + useOwnDatabase
	alarmRestored = "the table " + tableName + " has gone back in time, as after a restore; " +
		"its latest " + whatWasLost + useOwnDatabase
	alarmFailedOver = "the table " + tableName + " has gone back in time. " +
		"That is harmless after a synchronous failover. After any other failover or a restore, " +
		"its latest " + whatWasLost
)

func alarmNoKey(in schema) string {
	return "the table " + tableName + " has no primary key, as during a restore, so no new job can start. " +
		"If no restore is running, run: ALTER TABLE " + in.table() + " ADD PRIMARY KEY (namespace, name)"
}

// alarms logs problems that need a person's attention, but that would otherwise go unnoticed
// because requests still succeed or are silently retried.
type alarms struct {
	logError func(string)
	// loggedAt holds when each message was last logged.
	loggedAt map[string]time.Time

	// lastSchema is where the table was last seen.
	lastSchema schema
	// tableOID is the table's object ID at the latest read, or 0.
	tableOID int64
	// tableMissing is set from the table's disappearance until it is back.
	tableMissing bool
	versions     map[key]seenVersion
	// refusedSince is when the server began to refuse logins, or zero.
	refusedSince time.Time
}

// A seenVersion is a row's latest version, and the epoch in which it was seen.
type seenVersion struct {
	version uint64
	epoch   trust.Epoch
}

func newAlarms(logError func(string)) alarms {
	return alarms{logError: logError, loggedAt: map[string]time.Time{}, versions: map[key]seenVersion{}}
}

// raise logs a message, unless it was logged within alarmInterval.
func (a *alarms) raise(message string) {
	last, wasLogged := a.loggedAt[message]
	if wasLogged && time.Since(last) < alarmInterval {
		return
	}
	a.loggedAt[message] = time.Now()
	a.logError(message)
}

// observeLayout raises an alarm if the table has disappeared, or a second one has appeared.
func (a *alarms) observeLayout(l layout) {
	hasSeenTable := a.lastSchema != ""
	if l.twoTables {
		if hasSeenTable { // A process that has just started exits with this error instead.
			a.raise(errTwoTables.Error() + "; " + twoTablesRemedy)
		}
		return
	}
	if l.hasTable() {
		a.lastSchema = l.schema
		a.tableMissing = false
		return
	}
	tableExisted := hasSeenTable || l.hasSequence // Dropping the table leaves its sequence.
	if tableExisted && !a.tableMissing {
		a.tableMissing = true
		a.tableOID = 0
		a.raise(alarmDisappeared)
	}
}

// observeTable raises an alarm if the table has been replaced by another of the same name,
// and reports whether it has.
func (a *alarms) observeTable(oid int64) (wasReplaced bool) {
	wasReplaced = a.tableOID != 0 && oid != a.tableOID
	if wasReplaced {
		a.raise(alarmReplaced)
		clear(a.versions)
	}
	a.tableOID = oid
	return wasReplaced
}

// observeVersion raises an alarm if a row's version has decreased.
func (a *alarms) observeVersion(at key, version uint64, current trust.Epoch) {
	last := a.versions[at]
	a.versions[at] = seenVersion{version: version, epoch: current}
	if version >= last.version {
		return
	}
	if current == last.epoch {
		a.raise(alarmRestored)
		return
	}
	// This can be harmless: a former primary shows writes that its synchronous standby never
	// confirmed, and no process has acted on those.
	a.raise(alarmFailedOver)
}

// observeLogin takes the result of connecting, and raises an alarm once logins have been refused
// for loginGracePeriod. An outage neither starts nor resets that period.
func (a *alarms) observeLogin(err error, address *Address) {
	if err == nil {
		a.refusedSince = time.Time{}
		return
	}
	problem := diagnose(err, address)
	if problem.temporary {
		return
	}
	if a.refusedSince.IsZero() {
		a.refusedSince = time.Now()
		return
	}
	if time.Since(a.refusedSince) >= loginGracePeriod {
		a.raise(fmt.Sprintf("logging in to the database keeps failing, so no job can start: %s; %s",
			describe(err), problem.remedy))
	}
}
