package simulation

import (
	"flag"
	"fmt"
	"hash/crc32"
	"time"

	"leaderexec/lock/election"
)

// To check that a refactoring changes no behaviour, compare the sorted output
// of "-run Schedules -digests" before and after it.
var printDigests = flag.Bool("digests", false, "print a checksum of all the requests in each schedule")

// addToDigest records who sends a request, when, and with what content.
func (p *process) addToDigest(request election.Request) {
	if !*printDigests {
		return
	}
	record := request.Record
	at := p.now.Round(time.Millisecond) // Timers that are set in another order differ by a nanosecond.
	text := fmt.Sprintln(at, p.id, request.Op, record.Name, record.Version, record.Spec, record.Annotations)
	p.log("request %s", text)
	p.digest = crc32.Update(p.digest, crc32.IEEETable, []byte(text))
}
