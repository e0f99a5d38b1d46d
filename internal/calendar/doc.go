// Package calendar parses schedules and computes their ticks. It reads no clock.
//
// A schedule is either a fixed interval, or five crontab fields in a time zone. A library parses
// the plain values and ranges of those fields. This package handles steps and clock changes itself,
// because the libraries miscount some steps, and skip or repeat ticks when the clocks change.
//
// Read schedule.go first. Then:
//
//   - parse.go splits a spec into fields, and column.go parses one field
//   - fields.go has the parsed form, and ticks.go finds its ticks in a time zone
//   - dates.go matches dates, including the extensions L and #
//   - hashing.go has the extension H, which derives a value from the Lease's name
//   - zone.go, zonename.go and hostzone.go find time zones
//   - restore.go rebuilds a schedule from what a Lease stores
package calendar
