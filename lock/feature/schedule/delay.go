package schedule

import (
	"hash/fnv"
	"time"
)

// MaxJitter is the largest --jitter, and so the longest [Delay].
const MaxJitter = 24 * time.Hour

// Delay returns how long after each tick a Lease's runs start, from 0 up to jitter. It is based on
// the Lease's name, so all candidates for one job agree on it, and different jobs are spread out.
func Delay(name string, jitter time.Duration) time.Duration {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	millis := hash.Sum64() % uint64(jitter.Milliseconds()+1)
	return time.Duration(millis) * time.Millisecond
}
