package documents

import (
	"flag"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func read(t interface{ Fatal(...any) }, files ...string) *Stream {
	s := new(Stream)
	for _, text := range files {
		if err := s.Read(strings.NewReader(text)); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func write(t interface{ Fatal(...any) }, s *Stream) string {
	text, err := s.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Each case sets spec.a in the object of kind B, and adds one of kind New before it.
func TestOnlyWhatChangesIsRewritten(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("kind: B # é\n")
	for name, c := range map[string]struct{ input, want string }{
		"comments and order": {
			"# top\n\nkind:   A\n---\n---\n# nothing\n" +
				"--- # second\n# about B\nkind: B\nspec:\n  z: 1 # last\n  a: 0 # why\n---\nkind:  C",
			"# top\n\nkind:   A\n---\n---\n# nothing\n---\nkind: New\n" +
				"--- # second\n# about B\nkind: B\nspec:\n  z: 1 # last\n  a: x # why\n---\nkind:  C",
		},
		"CRLF and a byte order mark": {
			"\ufeff# c\r\nkind: B\r\nv: |\r\n  text\r\n",
			"\ufeffkind: New\r\n---\r\n# c\r\nkind: B\r\nv: |\r\n  text\r\nspec:\r\n  a: x\r\n",
		},
		"UTF-16": {
			utf16,
			"kind: New\n---\nkind: B # é\nspec:\n  a: x\n",
		},
		"an anchor": {
			"kind: B\nother: &s {a: 1}\nspec: *s\n",
			"kind: New\n---\nkind: B\nother: {a: 1}\nspec: {a: x}\n",
		},
		"a merge": {
			"kind: B\no: &s {a: 1, b: 1, c: 1}\nspec:\n  b: 2\n  <<: *s\n  c: 3\n",
			"kind: New\n---\nkind: B\no: {a: 1, b: 1, c: 1}\nspec:\n  b: 1\n  a: x\n  c: 3\n",
		},
		"a repeated key": {
			"kind: B\nspec: {a: 1}\nspec: {b: 2}\n",
			"kind: New\n---\nkind: B\nspec: {b: 2, a: x}\n",
		},
		"old scalars": {
			"kind: B\nv: [no, 'no', 0400, 1e3, {k: }]\nspec:\n",
			"kind: New\n---\nkind: B\nv: [no, 'no', 0400, 1e3, {k: null}]\nspec:\n  a: x\n",
		},
		"folded text": {
			"kind: B\nv: >\n  a\n  b\n    c\nspec: {}\n",
			"kind: New\n---\nkind: B\nv: |\n  a b\n    c\nspec:\n  a: x\n",
		},
		"compact lists": {
			"kind: B\ncontainers:\n- name: c\n",
			"kind: New\n---\nkind: B\ncontainers:\n- name: c\nspec:\n  a: x\n",
		},
		"a List": {
			"kind: List\nitems:\n  - kind: A\n  - kind: B\n",
			"kind: List\nitems:\n  - kind: A\n  - kind: New\n  - kind: B\n    spec:\n      a: x\n",
		},
		"JSON": {
			`{"kind":"A"}` + "\n{\n\t\"kind\": \"B\", \"v\": [\"\\ud83d\\ude00<\", 1.50, null, true]}\n",
			`{"kind":"A"}` + "\n{\n\t\"kind\": \"New\"\n}\n{\n" +
				"\t\"kind\": \"B\",\n\t\"v\": [\n\t\t\"😀<\",\n\t\t1.50,\n\t\tnull,\n\t\ttrue\n\t],\n" +
				"\t\"spec\": {\n\t\t\"a\": \"x\"\n\t}\n}\n",
		},
	} {
		s := read(t, c.input)
		for _, o := range s.Objects() {
			if o.Kind() == "B" {
				Set(o.Root, Path{"spec", "a"}, From("x"))
				s.Add(Template("kind: New", nil), o)
			}
		}
		if got := write(t, s); got != c.want {
			t.Errorf("%s: got\n%q, want\n%q", name, got, c.want)
		}
	}
}

func TestFilesAreJoined(t *testing.T) {
	got := write(t, read(t, `{"kind": "A"}`, "kind: B", "---\nkind: C\n"))
	if got != "---\n{\"kind\": \"A\"}\n---\nkind: B\n---\nkind: C\n" {
		t.Fatalf("%q", got)
	}
}

func TestAnUnchangedStreamIsWrittenByteForByte(t *testing.T) {
	parts := []string{
		"---\n", "--- # c\n", "---\r\n", "# c\n", "\n", "---\nkind:  A \n",
		"---\r\nkind: 'B'\r\nv: |\r\n  ---\r\n", "--- {kind: C}\n", "---\nkind: D\n...\n",
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(parts)).Draw(t, "parts"), "")
		if got := write(t, read(t, text)); got != text {
			t.Fatalf("got %q, want %q", got, text)
		}
	})
}

func TestBadInputNamesItsLineAndARemedy(t *testing.T) {
	bomb := "kind: A\na: &a [x, x, x, x, x, x, x, x, x, x]\n"
	for _, name := range "bcdefghij" {
		bomb += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+", ", 10) + "]\n"
	}
	for text, want := range map[string]string{
		"kind: A\n---\nkind: B\nx:\n\t- y\n":   "line 5: found character that cannot start any token; fix the YAML",
		"kind: A\n{{- if .Values.x }}\nb: c\n": "helm template",
		"kind: A\n---\nreplicas: 1\n":          "line 2: it has no kind",
		"just words":                           "no kind",
		bomb:                                   "aliases",
		"kind: A\na: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000):                            "nested more than 1000 levels",
		"kind: A\na: [" + strings.Repeat("x,", 4<<20) + "]":                                               "more than 1000000 keys and values",
		"kind: A\na: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]": "aliases",
		strings.Repeat("---\n"+strings.Split(bomb, "e: ")[0], 200):                                        "aliases",
		"kind: A\n<<: text\n":     "merge key",
		"kind: A\na: &a [*a]\n":   "aliases",
		"kind: A\n...\nkind: B\n": `"---"`,
	} {
		err := new(Stream).Read(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
