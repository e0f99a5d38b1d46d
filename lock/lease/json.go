package lease

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"
)

// Encode returns the JSON form of an annotation, or of a part of one.
func Encode[T any](value T) []byte {
	data, err := marshal(value)
	if err != nil {
		panic(err) // Annotations hold only strings, numbers and JSON that has been parsed before.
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

// Extensible is a JSON object that preserves the keys that T lacks, so that an older
// release does not erase what a newer one has written.
type Extensible[T any] struct {
	Known   T
	unknown object
}

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Extensible[T]) UnmarshalJSON(data []byte) error {
	// Usually there are no unknown keys, and one pass is enough. A handover waits for this.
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

// without removes the known keys from all. It ignores letter case as the decoder does,
// or an old spelling of a key could override its new value.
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
