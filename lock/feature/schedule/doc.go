// Package schedule runs each tick of a schedule once among all candidates, for --schedule and
// --crontab. The [runs] package records on the Lease which ticks have run. This package decides
// which tick a candidate tries next, and when it gives a tick up.
//
// The life of a tick, in the order in which a caller uses [Ticks]:
//
//  1. [Ticks.Registration] (register.go) stores the schedule on the Lease, and learns since
//     when it has been in use. Only ticks after that time can have been missed.
//  2. [Ticks.Due] (due.go) says when the next attempt should begin.
//  3. The attempt is one Election, with Ticks as a feature (attempt.go). It either acquires
//     the Lease and marks the tick as started, or gives the tick up.
//  4. [Ticks.Ended] (due.go) takes the result, and says whether the tick needs another attempt.
//     The caller then returns to step 2.
//
// Read ticks.go first, and then those files. Each rule of an attempt has its own file:
//
//   - catchup.go: a missed tick still runs, unless it is older than --catch-up.
//   - pause.go: a tick that falls in a pause is skipped.
//   - retry.go: a tick that has failed is tried again after a delay.
//   - following.go: with no tick to run, a candidate still stays a peer of the holder.
//   - skipped.go: a tick that gets no run gets a warning.
//   - conflict.go: another job on the same Lease is an error.
//   - agreement.go: another schedule on the same Lease gets a warning.
//
// The remaining files do not use Ticks: onceper.go is for --once-per, forecast.go for
// "leaderexec status", and forget.go for "leaderexec forget".
package schedule
