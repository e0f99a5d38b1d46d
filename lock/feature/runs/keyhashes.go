package runs

import (
	"crypto/sha256"
	"encoding/base64"
)

// maxKeyHashes is how many successful keys a Lease records in addition to those that it lists.
const maxKeyHashes = 1000

// keyHashLength holds 48 bits, so a new key is mistaken for a known one less than once in 10^11 times.
const keyHashLength = 8

// keyHashes is a set of keys, stored as their concatenated hashes with the oldest first.
// Whole keys would make every renewal ten times as large.
type keyHashes string

func hashOfKey(key string) keyHashes {
	hash := sha256.Sum256([]byte(key))
	return keyHashes(base64.RawURLEncoding.EncodeToString(hash[:])[:keyHashLength])
}

// index returns the offset of a key's hash, or -1 if it is missing.
func (h keyHashes) index(key string) int {
	hash := hashOfKey(key)
	for i := len(h) - keyHashLength; i >= 0; i -= keyHashLength {
		if h[i:i+keyHashLength] == hash {
			return i
		}
	}
	return -1
}

func (h keyHashes) has(key string) bool { return h.index(key) >= 0 }

// with makes a key the newest, and drops the oldest if the set is full.
func (h keyHashes) with(key string) keyHashes {
	all := h.without(key) + hashOfKey(key)
	excess := max(len(all)-maxKeyHashes*keyHashLength, 0)
	return all[excess:]
}

func (h keyHashes) without(key string) keyHashes {
	if i := h.index(key); i >= 0 {
		return h[:i] + h[i+keyHashLength:]
	}
	return h
}
