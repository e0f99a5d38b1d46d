package postgres

import (
	"fmt"
	"time"
)

const (
	// loginPatience lets a password be changed on the server and then in its file.
	loginPatience = 5 * time.Second
	// repeatAfter keeps a fault that lasts from flooding the log.
	repeatAfter = time.Minute
)

const (
	whatWasLost = `keys, holds and pauses were lost, so work that has been done may run again, and a freeze may be over. Check them with "leaderexec status"`
	ownDatabase = ", and give the Leases a database of their own"
)

// alarms reports the faults that need a person even though requests go on, or are only retried.
type alarms struct {
	complain func(string)
	// raised has when each message was last logged.
	raised map[string]time.Time

	// lastSchema is where the table was last seen, and tableID is its OID.
	lastSchema schema
	tableID    int64
	// missing is set from the table's disappearance until it is back.
	missing  bool
	versions map[key]seenVersion
	// refusedSince is zero unless logging in fails.
	refusedSince time.Time
}

// A seenVersion is a row's last version, and the epoch in which it was seen.
type seenVersion struct {
	version uint64
	epoch   epoch
}

func newAlarms(complain func(string)) alarms {
	return alarms{complain: complain, raised: map[string]time.Time{}, versions: map[key]seenVersion{}}
}

func (a *alarms) raise(message string) {
	if last, raised := a.raised[message]; !raised || time.Since(last) >= repeatAfter {
		a.raised[message] = time.Now()
		a.complain(message)
	}
}

func (a *alarms) noteLayout(l layout) {
	switch {
	case l.twoTables && a.lastSchema != "": // A process that has just started exits with this error instead.
		a.raise(errTwoTables.Error() + "; " + twoTablesRemedy)
	case l.twoTables:
	case l.schema != "":
		a.lastSchema = l.schema
		a.missing = false
	case !a.missing && (a.lastSchema != "" || l.hasSequence): // Dropping the table leaves its sequence.
		a.missing = true
		a.tableID = 0
		a.raise("the table " + tableName + " has disappeared; its " + whatWasLost + ownDatabase)
	}
}

func (a *alarms) noteTable(id int64) {
	if a.tableID != 0 && id != a.tableID {
		a.raise("the table " + tableName + " has been replaced, as by a restore; its latest " + whatWasLost + ownDatabase)
		clear(a.versions)
	}
	a.tableID = id
}

func (a *alarms) noteVersion(at key, version uint64, current epoch) {
	switch last := a.versions[at]; {
	case version >= last.version:
	case current == last.epoch:
		a.raise("the table " + tableName + " has gone back in time, as after a restore; its latest " + whatWasLost + ownDatabase)
	default: // A former primary shows writes that its synchronous standby never confirmed, and nobody has acted on those.
		a.raise("the table " + tableName + " has gone back in time. That is harmless after a synchronous failover. After any other failover or a restore, its latest " + whatWasLost)
	}
	a.versions[at] = seenVersion{version, current}
}

// noteLogin takes the result of connecting. An outage neither starts nor ends a time of refusals.
func (a *alarms) noteLogin(err error, address *Address) {
	if err == nil {
		a.refusedSince = time.Time{}
		return
	}
	remedy, passes := explain(err, address)
	switch {
	case remedy == "" || passes:
	case a.refusedSince.IsZero():
		a.refusedSince = time.Now()
	case time.Since(a.refusedSince) >= loginPatience:
		a.raise(fmt.Sprintf("logging in to the database keeps failing, so no job can start: %s; %s", describe(err), remedy))
	}
}
