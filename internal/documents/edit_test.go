package documents

import (
	"slices"
	"strings"
	"testing"
)

func parse(text string) *Node { return Template(text, nil) }

func oneLine(t *testing.T, node *Node) string {
	text, err := Encode(Inline(node), IndentedLists)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

func TestDelete(t *testing.T) {
	for _, tt := range []struct{ name, input, pointer, want string }{
		{"a key", "{a: {b: 1, c: 2}}", "/a/b", "{a: {c: 2}}"},
		{"parents that become empty", "{a: {b: [{name: x}]}, c: 1}", "/a/b/x", "{c: 1}"},
		{"a parent that was already empty", "{a: {}}", "/a/b", "{a: {}}"},
		{"a key with a slash", "{a/b: 1, c: 2}", "/a~1b", "{c: 2}"},
	} {
		node := parse(tt.input)
		Delete(node, ParsePointer(tt.pointer))
		if got := oneLine(t, node); got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}

func TestSame(t *testing.T) {
	for _, tt := range []struct {
		a, b string
		want bool
	}{
		{"{a: 1, b: x}", "b: 'x' # comment\na: 1", true},
		{"{a: 1, b: null}", "{a: 1}", true},
		{"{a: 1}", "{a: '1'}", false},
		{"[1, 2]", "[2, 1]", false},
	} {
		if got := Same(parse(tt.a), parse(tt.b)); got != tt.want {
			t.Errorf("Same(%q, %q) = %t", tt.a, tt.b, got)
		}
	}
}

func TestPatch(t *testing.T) {
	for _, tt := range []struct {
		before, after string
		want          []string
	}{
		{"{a: 1}", "{a: 1}", nil},
		{"{a: 1}", "{b: 1}", []string{"test /a", "remove /a", "test /b", "add /b"}},
		{"{a: [x]}", "{a: [w, x]}", []string{"test /a", "replace /a"}},
		{"[{name: x, v: 1}]", "[{name: w}, {name: x, v: 2}]",
			[]string{"add /0", "test /1/name", "test /1/v", "replace /1/v"}},
	} {
		var got []string
		for _, operation := range Patch(nil, parse(tt.before), parse(tt.after)) {
			got = append(got, operation.Op+" "+operation.Path)
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s to %s: got %q, want %q", tt.before, tt.after, got, tt.want)
		}
	}
}

func TestDeletions(t *testing.T) {
	before := parse("{gone: 1, example.com/label: x, list: [{name: c, probe: {}}]}")
	after := parse("{list: [{name: new}, {name: c}]}")
	for _, deletion := range Deletions(before, after) {
		deletion.MarkNull()
	}
	const want = "{list: [{name: new}, {name: c, probe: null}], gone: null}"
	if got := oneLine(t, after); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTemplateDoesNotParseValues(t *testing.T) {
	const hostile = "x\nother: y"
	node := Template("name: NAME", Placeholders{"NAME": From(hostile)})
	if Text(node, "name") != hostile || Get(node, "other") != nil {
		t.Errorf("got %s", oneLine(t, node))
	}
}
