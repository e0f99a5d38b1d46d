package documents

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Bytes returns the text of the whole Stream. Only the documents that have changed are re-encoded.
func (s *Stream) Bytes() ([]byte, error) {
	hasYAML := slices.ContainsFunc(s.documents, func(d *document) bool { return !d.isJSON })
	var out []byte
	for _, d := range s.documents {
		text, err := d.currentText()
		if err != nil {
			return nil, err
		}
		if len(text) == 0 {
			continue
		}
		if hasYAML {
			out = d.appendToYAML(out, text)
		} else {
			out = d.appendToJSON(out, text)
		}
	}
	if s.hasByteOrderMark {
		out = append([]byte(byteOrderMark), out...)
	}
	return out, nil
}

// appendToYAML appends the document's text to a YAML stream, with a marker if it needs one.
func (d *document) appendToYAML(out, text []byte) []byte {
	out = d.endLine(out)
	// A JSON document needs a marker even if it is the first: kubectl treats a stream that starts
	// with a brace as JSON throughout.
	needsMarker := len(out) > 0 || d.isJSON
	if needsMarker && !startsWithMarker(text) {
		out = append(out, documentMarker...)
		out = append(out, d.newline()...)
	}
	return append(out, text...)
}

// appendToJSON appends the document's text to a stream of JSON objects.
func (d *document) appendToJSON(out, text []byte) []byte {
	// Text that starts with white space brings its own separator.
	if text[0] == '{' {
		out = d.endLine(out)
	}
	return append(out, text...)
}

// endLine appends a line end if out stops in the middle of a line.
func (d *document) endLine(out []byte) []byte {
	if len(out) == 0 || bytes.HasSuffix(out, []byte("\n")) {
		return out
	}
	return append(out, d.newline()...)
}

// currentText returns the original text, unless an object has changed. It returns nothing if the
// document's only object has been removed.
func (d *document) currentText() ([]byte, error) {
	if !slices.ContainsFunc(d.objects, (*Object).Changed) {
		return d.text, nil
	}
	d.updateTree()
	if len(d.tree.Content) == 0 {
		return nil, nil
	}
	if countNodes(d.tree) > maxEditedNodes {
		return nil, fmt.Errorf("cannot change the document at line %d: %w", d.line, errTooLargeToEdit)
	}
	text, err := d.encode()
	if err != nil {
		return nil, err
	}
	return bytes.ReplaceAll(text, []byte("\n"), d.newline()), nil
}

// updateTree makes the tree contain the current Root of each object that has not been removed.
func (d *document) updateTree() {
	var roots []*Node
	for _, o := range d.objects {
		if !o.Removed {
			roots = append(roots, o.Root)
		}
	}
	if d.isList {
		Get(d.tree.Content[0], "items").Content = roots
	} else {
		d.tree.Content = roots
	}
}

func (d *document) encode() ([]byte, error) {
	if d.isJSON {
		return encodeJSON(d.tree.Content[0], d.jsonIndent())
	}
	text, err := Encode(d.tree, d.listStyle())
	// The library misplaces some comments and spaces, so check what it has written.
	if err != nil || !parsesTo(text, d.tree.Content[0]) {
		return nil, fmt.Errorf("cannot write %s back with the same meaning; "+
			"remove the comments inside its brackets, or give it as JSON", d.objects[0])
	}
	if marker := bytes.TrimSpace(d.markerText()); len(marker) > 0 {
		text = slices.Concat(marker, []byte("\n"), text)
	}
	return text, nil
}

func parsesTo(text []byte, want *Node) bool {
	var parsed Node
	if err := yaml.Unmarshal(text, &parsed); err != nil {
		return false
	}
	return Same(parsed.Content[0], want)
}

// styleSample returns the text whose indentation and line ends the document should have.
func (d *document) styleSample() []byte {
	if d.styleFrom != nil {
		return d.styleFrom.text
	}
	return d.text
}

func (d *document) newline() []byte {
	if bytes.Contains(d.styleSample(), []byte("\r\n")) {
		return []byte("\r\n")
	}
	return []byte("\n")
}

// jsonIndent returns the indentation after the first brace that ends a line.
func (d *document) jsonIndent() string {
	match := regexp.MustCompile(`\{\r?\n([ \t]*)`).FindSubmatch(d.styleSample())
	if match == nil {
		return ""
	}
	return string(match[1])
}

// listStyle infers the style of all lists from that of "containers", which every workload has.
func (d *document) listStyle() ListStyle {
	// The key, any lines of comments, and the first dash.
	match := regexp.MustCompile(`(?m)^( *)containers:.*\n(?:\s*#.*\n)*( *)-`).FindSubmatch(d.styleSample())
	if match == nil {
		return IndentedLists
	}
	keyIndent, dashIndent := match[1], match[2]
	if len(keyIndent) == len(dashIndent) {
		return CompactLists
	}
	return IndentedLists
}
