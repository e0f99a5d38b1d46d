package lease

import (
	"hash/maphash"
	"reflect"
	"sync/atomic"
)

// Features read their annotations after every event, and most events change none of them. So the
// texts that were parsed most recently are remembered, each in the place that its hash selects.
var (
	recentlyParsed [512]atomic.Pointer[parsedText]
	recentSeed     = maphash.MakeSeed()
)

// maxRememberedLength limits the memory that recentlyParsed keeps alive.
const maxRememberedLength = 4 << 10

// A parsedText is never modified once it has been stored.
type parsedText struct {
	text string
	// value is the *T that parse returned, which may be nil.
	value any
	// isFlat is set if a plain copy of the value shares no memory with it.
	isFlat bool
}

// parseOrRecall returns a value that the caller may modify. It is not valid if the text is empty
// or malformed.
func parseOrRecall[T any](text string) (value T, isValid bool) {
	if text == "" {
		return value, false
	}
	parsed := recall[T](text)
	shared := parsed.value.(*T)
	if shared == nil {
		return value, false
	}
	if parsed.isFlat {
		return *shared, true
	}
	private := *shared
	unshare(reflect.ValueOf(&private).Elem())
	return private, true
}

// recall parses the text as a T, unless that has been done recently.
func recall[T any](text string) *parsedText {
	place := &recentlyParsed[maphash.String(recentSeed, text)%uint64(len(recentlyParsed))]
	if known := place.Load(); known != nil && known.text == text {
		if _, isSameType := known.value.(*T); isSameType {
			return known
		}
	}
	value := parse[T](text)
	parsed := &parsedText{text: text, value: value}
	parsed.isFlat = value == nil || !unshare(reflect.ValueOf(value).Elem())
	if len(text) <= maxRememberedLength {
		place.Store(parsed)
	}
	return parsed
}

// unshare replaces every slice, map and pointer in v with a copy, and reports whether there was any.
// It skips private fields: only [Extensible] fills one from JSON, and it never modifies that later.
func unshare(v reflect.Value) (copied bool) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			copied = unshare(v.Field(i)) || copied
		}
	case reflect.Slice, reflect.Map, reflect.Pointer:
		if v.CanSet() && !v.IsNil() {
			v.Set(deepCopy(v))
			copied = true
		}
	}
	return copied
}

// deepCopy takes a slice, a map or a pointer.
func deepCopy(v reflect.Value) reflect.Value {
	switch v.Kind() {
	case reflect.Slice:
		list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		reflect.Copy(list, v)
		for i := range list.Len() {
			unshare(list.Index(i))
		}
		return list
	case reflect.Map:
		table := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, element := range v.Seq2() {
			table.SetMapIndex(key, pointerToCopy(element).Elem())
		}
		return table
	default:
		return pointerToCopy(v.Elem())
	}
}

func pointerToCopy(v reflect.Value) reflect.Value {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	unshare(pointer.Elem())
	return pointer
}
