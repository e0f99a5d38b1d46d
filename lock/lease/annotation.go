package lease

import (
	"encoding/json"
	"strconv"
	"strings"
)

// AnnotationPrefix starts the name of every annotation that leaderexec writes.
const AnnotationPrefix = "leaderexec/"

// Annotations holds the raw text of a Lease's annotations under [AnnotationPrefix], keyed by the rest
// of their name.
type Annotations map[AnnotationName]string

// An AnnotationName is a key of [Annotations].
type AnnotationName string

// A Format is the "v" key of an annotation. It grows when keys are added. An annotation
// whose meaning changes gets a new name, so every release can read every Format.
type Format int

// FirstFormat is stored for a Format that is not set.
const FirstFormat Format = 1

// MarshalJSON implements [json.Marshaler].
func (f Format) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, int64(max(f, FirstFormat)), 10), nil
}

// An Annotation gives typed access to one annotation, whose text is the JSON form of a T.
// Anyone who may write the Lease can put anything there, so text that is malformed or too
// long counts as missing.
type Annotation[T any] struct {
	Name AnnotationName
	// MaxLength is more than any valid text can take, in bytes. Zero means no limit.
	MaxLength int
	// Normalize, if set, is applied after Read and Amend, for example to sort and bound a list.
	Normalize func(*T)
	// IsEmpty, if set, makes Amend delete an annotation that has no content left.
	IsEmpty func(T) bool
}

// Read returns the zero T if the annotation is missing or invalid.
func (a Annotation[T]) Read(annotations Annotations) T {
	value := parse[T](a.validText(annotations))
	if value == nil {
		var missing T
		return missing
	}
	if a.Normalize != nil {
		a.Normalize(value)
	}
	return *value
}

// parse returns nil for text that is empty or malformed.
func parse[T any](text string) *T {
	if text == "" {
		return nil // Most annotations are missing, and then nothing is allocated.
	}
	value := new(T)
	if json.Unmarshal([]byte(text), value) != nil {
		return nil
	}
	return value
}

// Write replaces the annotation.
func (a Annotation[T]) Write(annotations Annotations, value T) {
	annotations[a.Name] = string(Encode(value))
}

// Amend changes the annotation in place, and keeps any keys that a newer release has written.
func (a Annotation[T]) Amend(annotations Annotations, change func(*T)) {
	value := parse[Extensible[T]](a.validText(annotations))
	if value == nil {
		value = new(Extensible[T])
	}
	change(&value.Known)
	if a.Normalize != nil {
		a.Normalize(&value.Known)
	}
	if a.IsEmpty != nil && a.IsEmpty(value.Known) {
		a.Delete(annotations)
		return
	}
	annotations[a.Name] = string(Encode(value))
}

// Delete removes the annotation.
func (a Annotation[T]) Delete(annotations Annotations) { delete(annotations, a.Name) }

// DeleteIfTooLong frees the space that an invalid annotation takes.
func (a Annotation[T]) DeleteIfTooLong(annotations Annotations) {
	if a.isTooLong(a.Text(annotations)) {
		a.Delete(annotations)
	}
}

// Text returns the raw annotation, or "" if it is missing.
func (a Annotation[T]) Text(annotations Annotations) string { return annotations[a.Name] }

// Mentions reports whether the raw annotation contains an ID. If not, there is no need to parse it.
func (a Annotation[T]) Mentions(annotations Annotations, id string) bool {
	return strings.Contains(a.Text(annotations), id)
}

func (a Annotation[T]) validText(annotations Annotations) string {
	text := a.Text(annotations)
	if a.isTooLong(text) {
		return ""
	}
	return text
}

func (a Annotation[T]) isTooLong(text string) bool {
	return a.MaxLength > 0 && len(text) > a.MaxLength
}

// A Cache keeps the parsed form of an annotation. Most changes to a Lease are renewals,
// which leave its annotations as they were, and every waiter sees each of them.
type Cache[T any] struct {
	Value T
	text  string
}

// Refresh parses the annotation into Value if its text has changed, and reports whether it had.
func (c *Cache[T]) Refresh(annotation Annotation[T], annotations Annotations) (changed bool) {
	text := annotation.Text(annotations)
	if text == c.text {
		return false
	}
	c.text = text
	c.Value = annotation.Read(annotations)
	return true
}

// An Amendment changes annotations. A nil Amendment means no change.
type Amendment func(Annotations)

// Apply makes the change, if there is one.
func (a Amendment) Apply(annotations Annotations) {
	if a != nil {
		a(annotations)
	}
}

// And returns an Amendment that makes both changes. It is nil if both are nil.
func (a Amendment) And(next Amendment) Amendment {
	if a == nil {
		return next
	}
	return func(annotations Annotations) {
		a(annotations)
		next.Apply(annotations)
	}
}
