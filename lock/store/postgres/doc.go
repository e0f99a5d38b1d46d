// Package postgres stores Leases in a PostgreSQL table, one row each. It does not use advisory
// locks, because such a lock is released when its connection ends, while the job keeps running.
//
// Read store.go first. Each call goes through package trust, which has the rules for failovers.
// link.go then turns it into a request to the session, which shares one connection among all the
// jobs of a process. The other files, by subject:
//
//   - Requests: session.go queues them, batch.go groups and sends them, results.go answers them,
//     and watch.go passes on notifications.
//   - SQL: schema.go defines the table, layout.go finds it, statements.go builds the statements,
//     and rows.go decodes what they return.
//   - Connecting: address.go parses the URL, dialer.go finds the primary, and connection.go
//     pipelines statements.
//   - Failovers: formerprimary.go leaves a server that has been replaced.
//   - Restores: restore.go keeps out of the way of pg_restore.
//   - Errors: codes.go recognises them, errors.go adds remedies, and alarms.go logs data loss.
package postgres
