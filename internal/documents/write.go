package documents

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Add puts a new object before another.
func (s *Stream) Add(root *Node, next *Object) {
	added, d := &Object{Root: root, in: next.in}, next.in
	if d.isList {
		d.objects = slices.Insert(d.objects, slices.Index(d.objects, next), added)
		return
	}
	added.in = &document{isJSON: d.isJSON, tree: &Node{Kind: yaml.DocumentNode, Content: []*Node{root}}, objects: []*Object{added}, like: d}
	s.documents = slices.Insert(s.documents, slices.Index(s.documents, d), added.in)
}

// Bytes is the whole Stream.
func (s *Stream) Bytes() ([]byte, error) {
	allJSON := !slices.ContainsFunc(s.documents, func(d *document) bool { return !d.isJSON })
	var out []byte
	for _, d := range s.documents {
		text := d.text
		if slices.ContainsFunc(d.objects, (*Object).Changed) {
			var err error
			if text, err = d.encode(); err != nil {
				return nil, err
			}
		}
		if len(text) == 0 {
			continue
		}
		if len(out) > 0 && !bytes.HasSuffix(out, []byte("\n")) && (!allJSON || text[0] == '{') {
			out = append(out, d.newline()...)
		}
		// kubectl takes a stream that starts with a brace for JSON throughout.
		if !allJSON && !startsDocument(text) && (len(out) > 0 || d.isJSON) {
			out = slices.Concat(out, []byte("---"), d.newline())
		}
		out = append(out, text...)
	}
	return append([]byte(s.mark), out...), nil
}

// model is the text whose layout the document follows.
func (d *document) model() []byte {
	if d.like != nil {
		return d.like.text
	}
	return d.text
}

func (d *document) newline() []byte {
	if bytes.Contains(d.model(), []byte("\r\n")) {
		return []byte("\r\n")
	}
	return []byte("\n")
}

// encode returns nothing if the document's object is gone.
func (d *document) encode() (text []byte, err error) {
	var roots []*Node
	for _, o := range d.objects {
		if !o.Removed {
			roots = append(roots, o.Root)
		}
	}
	if d.isList {
		Get(d.tree.Content[0], "items").Content = roots
	} else if d.tree.Content = roots; roots == nil {
		return nil, nil
	}
	if d.isJSON {
		indent := regexp.MustCompile(`\{\r?\n([ \t]*)|$`).FindSubmatch(d.model())[1]
		text, err = encodeJSON(d.tree.Content[0], string(indent))
		text = append(text, '\n')
	} else {
		text, err = d.encodeYAML()
	}
	return bytes.ReplaceAll(text, []byte("\n"), d.newline()), err
}

// encodeYAML reads its own output, since the library misplaces some comments and spaces.
func (d *document) encodeYAML() ([]byte, error) {
	lists := regexp.MustCompile(`(?m)^( *)containers:.*\n(?:\s*#.*\n)*( *)-`).FindSubmatch(d.model())
	text, err := Encode(d.tree, lists != nil && len(lists[1]) == len(lists[2]))
	var again Node
	if err != nil || yaml.Unmarshal(text, &again) != nil || !Same(again.Content[0], d.tree.Content[0]) {
		return nil, fmt.Errorf("cannot write %s back with the same meaning; remove the comments inside its brackets, or give it as JSON", d.objects[0])
	}
	if marker := bytes.TrimSpace(d.marker()); len(marker) > 0 {
		text = slices.Concat(marker, []byte("\n"), text)
	}
	return text, nil
}
