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
