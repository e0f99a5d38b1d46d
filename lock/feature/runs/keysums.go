package runs

import (
	"crypto/sha256"
	"encoding/base64"
)

// rememberedSuccesses is how many keys that succeeded a Lease knows besides those that it lists.
const rememberedSuccesses = 1000

// keySumLength holds 48 bits, so a new key passes for a known one less than once in 10^11 times.
const keySumLength = 8

// keySums has a short sum of each key, oldest first. Whole keys would make every renewal ten times as large.
type keySums string

func sumOfKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:])[:keySumLength]
}

// index returns -1 for a key that is missing.
func (s keySums) index(key string) int {
	sum := keySums(sumOfKey(key))
	for i := len(s) - keySumLength; i >= 0; i -= keySumLength {
		if s[i:i+keySumLength] == sum {
			return i
		}
	}
	return -1
}

func (s keySums) has(key string) bool { return s.index(key) >= 0 }

func (s keySums) with(key string) keySums {
	s = s.without(key) + keySums(sumOfKey(key))
	return s[max(len(s)-rememberedSuccesses*keySumLength, 0):]
}

func (s keySums) without(key string) keySums {
	if i := s.index(key); i >= 0 {
		return s[:i] + s[i+keySumLength:]
	}
	return s
}
