package lease_test

import (
	"slices"
	"strings"
	"testing"

	"leaderexec/lock/lease"
)

type list struct {
	Format lease.Format `json:"v"`
	Items  []int        `json:"items,omitempty"`
}

var listAnnotation = lease.Annotation[list]{
	Name:      "list",
	MaxLength: 50,
	Normalize: func(l *list) { l.Items = lease.First(l.Items, 2) },
	IsEmpty:   func(l list) bool { return len(l.Items) == 0 },
}

func TestReadAndAmend(t *testing.T) {
	for _, tt := range []struct {
		name, stored string
		read         []int
		amended      string
	}{
		{"missing", "", nil, `{"v":1,"items":[7]}`},
		{"followed by more", `{"items":[1]}x`, nil, `{"v":1,"items":[7]}`},
		{"followed by a space", `{"items":[1]} `, []int{1}, `{"v":1,"items":[1,7]}`},
		{"malformed", `{"items":[1,"x"]}`, nil, `{"v":1,"items":[7]}`},
		{"too long", `{"items":[1]}` + strings.Repeat(" ", 50), nil, `{"v":1,"items":[7]}`},
		{"valid", `{"v":1,"items":[1]}`, []int{1}, `{"v":1,"items":[1,7]}`},
		{"overfull", `{"v":1,"items":[1,2,3]}`, []int{1, 2}, `{"v":1,"items":[1,2]}`},
		{"from a newer release", `{"v":5,"new":true}`, nil, `{"items":[7],"new":true,"v":5}`},
		{"in other letter case", `{"ITEMS":[1],"x":0}`, []int{1}, `{"items":[1,7],"v":1,"x":0}`},
	} {
		annotations := lease.Annotations{}
		if tt.stored != "" {
			annotations["list"] = tt.stored
		}
		if got := listAnnotation.Read(annotations).Items; !slices.Equal(got, tt.read) {
			t.Errorf("%s: read %v, want %v", tt.name, got, tt.read)
		}
		listAnnotation.Amend(annotations, func(l *list) { l.Items = append(l.Items, 7) })
		if got := annotations["list"]; got != tt.amended {
			t.Errorf("%s: amended to %s, want %s", tt.name, got, tt.amended)
		}
	}
}

func TestAmendDeletesAnEmptyAnnotation(t *testing.T) {
	annotations := lease.Annotations{"list": `{"items":[1]}`}
	listAnnotation.Amend(annotations, func(l *list) { l.Items = nil })
	if len(annotations) != 0 {
		t.Errorf("got %v", annotations)
	}
}

func TestCacheParsesOnlyChanges(t *testing.T) {
	var cache lease.Cache[list]
	for _, step := range []struct {
		text    string
		changed bool
		items   int
	}{
		{"", false, 0},
		{`{"items":[1]}`, true, 1},
		{`{"items":[1]}`, false, 1},
		{"", true, 0},
	} {
		changed := cache.Refresh(listAnnotation, lease.Annotations{"list": step.text})
		if changed != step.changed || len(cache.Value.Items) != step.items {
			t.Errorf("%q: changed is %v, with %v", step.text, changed, cache.Value)
		}
	}
}

func TestClipCountsEscapesAndKeepsWholeCharacters(t *testing.T) {
	for text, want := range map[string]string{"abcd": "abcd", "abcde": "abcd", `"""`: `""`, "aaaé": "aaa", "<<>>": "<<>>"} {
		if got := lease.Clip(text, 4); got != want {
			t.Errorf("Clip(%q, 4) = %q, want %q", text, got, want)
		}
	}
}

// Read remembers what it has parsed, so a caller's changes must not reach the next caller.
func TestReadsShareNothing(t *testing.T) {
	type entry struct {
		Numbers []int
		Table   map[string][]int
		Pointer *int
	}
	annotation := lease.Annotation[[]lease.Extensible[entry]]{Name: "nested"}
	const text = `[{"Numbers":[1],"Table":{"a":[2]},"Pointer":3}]`
	annotations := lease.Annotations{"nested": text}
	for range 3 {
		entries := annotation.Read(annotations)
		if got := string(lease.Encode(entries)); got != text {
			t.Fatalf("read %s, want %s", got, text)
		}
		first := entries[0].Known
		first.Numbers[0] = 0
		first.Table["a"][0] = 0
		first.Table["b"] = nil
		*first.Pointer = 0
		entries[0].Known = entry{}
	}
}

func TestOneTextIsReadAsTwoTypes(t *testing.T) {
	annotations := lease.Annotations{"list": `{"items":[4]}`}
	asNumber := lease.Annotation[struct{ Items int }]{Name: "list"}
	for range 2 {
		if got := asNumber.Read(annotations).Items; got != 0 {
			t.Errorf("read the number %d from a list", got)
		}
		if got := listAnnotation.Read(annotations).Items; !slices.Equal(got, []int{4}) {
			t.Errorf("read the list %v, want [4]", got)
		}
	}
}

func TestStoredLengthAgreesWithTheEncoder(t *testing.T) {
	texts := []string{"", "é", "\u2028"}
	for b := range 256 {
		texts = append(texts, string([]byte{'a', byte(b)}))
	}
	for _, text := range texts {
		if got, want := lease.StoredLength(text), len(lease.Encode(text))-2; got != want {
			t.Errorf("StoredLength(%q) = %d, want %d", text, got, want)
		}
	}
}
