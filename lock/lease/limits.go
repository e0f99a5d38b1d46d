package lease

import "strings"

// Limits that keep a Lease small, in bytes.
const (
	MaxMessageLength  = 256
	MaxIdentityLength = 253
)

// StoredLength returns the number of bytes that text takes in an annotation, with JSON's escapes.
func StoredLength(text string) int { return len(Encode(text)) - len(`""`) }

// Clip shortens text until its [StoredLength] is within the limit.
func Clip(text string, limit int) string {
	for StoredLength(text) > limit {
		shorter := text[:min(len(text)-1, limit)]
		text = strings.ToValidUTF8(shorter, "")
	}
	return text
}

// Newest returns the last count elements of a list.
func Newest[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// First returns the first count elements of a list.
func First[T any](list []T, count int) []T { return list[:min(len(list), count)] }
