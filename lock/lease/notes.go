package lease

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
)

// NotePrefix starts the name of every annotation of ours.
const NotePrefix = "leaderexec/"

// NoteFormat is the "v" of every note. It grows when keys are added; a note
// whose meaning changes gets a new name, so any "v" can be read.
const NoteFormat = 1

// Limits that keep a Lease small.
const (
	MaxMessageLength  = 256
	MaxIdentityLength = 253
)

// Notes are a Lease's annotations under NotePrefix, by the rest of their name.
type Notes map[NoteName]string

// A NoteName names one of the Notes.
type NoteName string

// An Amendment changes notes. A nil one stands for no change.
type Amendment func(Notes)

// Apply does nothing if a is nil.
func (a Amendment) Apply(notes Notes) {
	if a != nil {
		a(notes)
	}
}

// And returns one that makes both changes, or nil if both are.
func (a Amendment) And(next Amendment) Amendment {
	if a == nil {
		return next
	}
	return func(notes Notes) {
		a(notes)
		next.Apply(notes)
	}
}

// ReadNote returns the zero T for a note that is missing or garbage.
func ReadNote[T any](notes Notes, name NoteName) T {
	if text, ok := notes[name]; ok { // Most are missing, and then nothing is allocated.
		if note := new(T); json.Unmarshal([]byte(text), note) == nil {
			return *note
		}
	}
	return *new(T)
}

// WriteNote replaces a note.
func WriteNote[T any](notes Notes, name NoteName, note T) {
	notes[name] = string(Encode(note))
}

// AmendNote changes a note in place, keeping the keys that a newer release wrote.
func AmendNote[T any](notes Notes, name NoteName, change func(*T)) {
	note := ReadNote[Extensible[T]](notes, name)
	change(&note.Known)
	WriteNote(notes, name, note)
}

// Encode gives the JSON of a note, or of a part of one.
func Encode[T any](value T) []byte {
	data, err := marshal(value)
	if err != nil {
		panic(err) // Notes hold only strings, numbers and JSON that was read.
	}
	return data
}

// marshal leaves <, > and & alone, which would otherwise take six bytes each.
func marshal[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// StoredLength is the room that text takes in a note.
func StoredLength(text string) int { return len(Encode(text)) - len(`""`) }

// Clip shortens text until it takes no more than the given room in a note.
func Clip(text string, room int) string {
	for StoredLength(text) > room {
		text = strings.ToValidUTF8(text[:min(len(text)-1, room)], "")
	}
	return text
}

// Newest keeps the end of a list.
func Newest[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// Extensible is a JSON object that keeps the keys that T does not know.
type Extensible[T any] struct {
	Known   T
	unknown object
}

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Extensible[T]) UnmarshalJSON(data []byte) error {
	// One pass is enough for what this release wrote, and a handover waits for it.
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if strict.Decode(&e.Known) == nil {
		return nil
	}
	if err := json.Unmarshal(data, &e.Known); err != nil {
		return err
	}
	if err := json.Unmarshal(data, &e.unknown); err != nil {
		return err
	}
	known, err := keysOf(e.Known)
	e.unknown = without(e.unknown, known)
	return err
}

// MarshalJSON implements [json.Marshaler].
func (e Extensible[T]) MarshalJSON() ([]byte, error) {
	if len(e.unknown) == 0 {
		return marshal(e.Known)
	}
	known, err := keysOf(e.Known)
	if err != nil {
		return nil, err
	}
	merged := without(maps.Clone(e.unknown), known)
	maps.Copy(merged, known)
	return marshal(merged)
}

type object map[string]json.RawMessage

// without ignores letter case as the decoder does, or a leftover could shadow a new value.
func without(all, known object) object {
	for name := range known {
		maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
	return all
}

func keysOf[T any](value T) (object, error) {
	data, err := marshal(value)
	if err != nil {
		return nil, err
	}
	var keys object
	err = json.Unmarshal(data, &keys)
	return keys, err
}
