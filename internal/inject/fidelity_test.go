package inject

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

// A generator writes YAML in block style, with the features whose meaning is easy to change.
type generator struct {
	*rapid.T
	// maps and values are the anchors so far.
	maps, values []string
	anchors      int
}

func pick[T any](g *generator, choices ...T) T { return rapid.SampledFrom(choices).Draw(g.T, "") }

func (g *generator) count(most int) int { return rapid.IntRange(1, most).Draw(g.T, "") }

// value returns what follows a colon or a dash, up to and including its last newline.
func (g *generator) value(indent string, depth int) string {
	kinds := []string{"scalar", "block", "alias", "map", "map", "list"}
	if depth == 0 {
		kinds = kinds[:3]
	}
	kind := pick(g, kinds...)
	if kind == "alias" && len(g.values) > 0 {
		return " *" + pick(g, g.values...) + "\n"
	}

	var text string
	switch kind {
	case "map":
		text = "\n" + g.entries(indent+"  ", depth-1)
	case "list":
		text = "\n"
		for range g.count(3) {
			text += indent + "  -" + g.value(indent+"  ", depth-1)
		}
	case "block":
		text = " " + pick(g, "|", "|-", "|+", ">", ">-", ">+") + "\n" + indent + "  first\n"
		for range g.count(3) - 1 {
			text += pick(g, "", indent+"  word", indent+"    deeper", indent+"  # no comment", indent+"  end ", indent+"  \ttab") + "\n"
		}
	default:
		text = " " + pick(g, "text", "no", "'no'", "on", "0400", "0o17", "1e3", "1_000", "1.0", "12:30", "2027-01-01",
			"~", "", `"a\nb "`, "'it''s'", "[]", "{}", "[y, {k: }]", "!!str 1", "é # comment") + "\n"
	}
	if pick(g, true, false) {
		return text
	}
	g.anchors++
	name := fmt.Sprint("a", g.anchors)
	g.values = append(g.values, name)
	if kind == "map" {
		g.maps = append(g.maps, name)
	}
	return " &" + name + text
}

// entries uses few keys, so that they are often repeated and overridden.
func (g *generator) entries(indent string, depth int) (text string) {
	for range g.count(4) {
		switch key := pick(g, "a", "b", "c", "<<", "<<"); {
		case key != "<<":
			text += indent + key + ":" + g.value(indent, depth)
		case len(g.maps) == 0:
			text += indent + "<<: {a: merged}\n"
		default:
			first, second := "*"+pick(g, g.maps...), "*"+pick(g, g.maps...)
			text += indent + "<<: " + pick(g, first, "["+first+", "+second+"]") + "\n"
		}
	}
	return text
}

// manifests returns a workload, alone or in a list, whose "extra" comes last in the text.
func (g *generator) manifests() string {
	text := plain{}.String() + "extra:\n" + g.entries("  ", 3)
	if list := pick(g, "", "List", "DeploymentList"); list != "" {
		indented := strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n  ")
		text = "apiVersion: apps/v1\nkind: " + list + "\nitems:\n- " + indented + "\n"
	}
	text = pick(g, text, strings.TrimSuffix(text, "\n"), text+"\n\n", text+other("v1", "ConfigMap", "data: {}"))
	return pick(g, text, strings.ReplaceAll(text, "\n", "\r\n"))
}

// A kubeObject is an object as kubectl reads it.
type kubeObject = map[string]any

// readAsKubectl returns the objects by their kind. It fails for an item of the wrong kind in a typed list.
func readAsKubectl(t *rapid.T, text string) map[string]kubeObject {
	objects := map[string]kubeObject{}
	for decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096); ; {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		var list struct {
			Kind  string
			Items []kubeObject
		}
		var single kubeObject
		if err := errors.Join(err, json.Unmarshal(document, &list), json.Unmarshal(document, &single)); err != nil {
			t.Fatalf("%v in\n%s", err, text)
		}
		if list.Items == nil {
			objects[list.Kind] = single
		}
		for _, item := range list.Items {
			kind := fmt.Sprint(item["kind"])
			if list.Kind != "List" && list.Kind != kind+"List" {
				t.Fatalf("a %s has a %s in\n%s", list.Kind, kind, text)
			}
			objects[kind] = item
		}
	}
}

func TestKubectlReadsTheSameValuesAfterWrappingAndUnwrapping(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		input := (&generator{T: t}).manifests()
		want := readAsKubectl(t, input)
		wrapped, _, err := run(input, "")
		if err != nil {
			t.Fatalf("%v for\n%s", err, input)
		}
		if got := readAsKubectl(t, wrapped); !reflect.DeepEqual(got["Deployment"]["extra"], want["Deployment"]["extra"]) {
			t.Fatalf("%q\nbecame\n%q", input, wrapped)
		}
		undone, _, err := run(wrapped, "--remove")
		if got := readAsKubectl(t, undone); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: %q\nwas restored as\n%q", err, input, undone)
		}
	})
}
