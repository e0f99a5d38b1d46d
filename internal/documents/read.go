// Package documents reads and writes streams of Kubernetes manifests. A document that has not
// changed is written back byte for byte, and the others keep their comments and order.
package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

// MaxSize bounds a Stream's input, in bytes.
const MaxSize = 32 << 20

const byteOrderMark = "\xef\xbb\xbf"

// A Stream is the manifests of one or more files.
type Stream struct {
	documents []*document
	size      int
	// mark is the first file's byte order mark.
	mark string
}

type document struct {
	// text has the marker that starts the document, if any. It is nil for one that is new.
	text   []byte
	line   int
	isJSON bool
	// tree holds the comments around the one value. That is an object, or else a List of them.
	tree    *Node
	isList  bool
	objects []*Object
	// like is the document whose layout a new one follows.
	like *document
}

// An Object is one Kubernetes object. Its Root may be changed in place.
type Object struct {
	Root *Node
	// Before is nil for an Object that has been added.
	Before  *Node
	Removed bool
	in      *document
}

// Kind is the object's.
func (o *Object) Kind() string { return Text(o.Root, "kind") }

// Group is the API group, which is empty for the core.
func (o *Object) Group() string {
	version := Text(o.Root, "apiVersion")
	return version[:max(strings.IndexByte(version, '/'), 0)]
}

// Name is the object's.
func (o *Object) Name() string { return Text(o.Root, "metadata", "name") }

// Namespace may be empty.
func (o *Object) Namespace() string { return Text(o.Root, "metadata", "namespace") }

// String is KIND/NAME.
func (o *Object) String() string { return o.Kind() + "/" + o.Name() }

// Changed reports whether it means something else than when it was read.
func (o *Object) Changed() bool { return o.Removed || !Same(o.Before, o.Root) }

// Objects lists them in order, the removed ones too.
func (s *Stream) Objects() (all []*Object) {
	for _, d := range s.documents {
		all = append(all, d.objects...)
	}
	return all
}

// Read adds a file's manifests: YAML or JSON, in UTF-8 or as Windows saves them.
func (s *Stream) Read(file io.Reader) error {
	text, err := io.ReadAll(io.LimitReader(file, int64(MaxSize-s.size+1)))
	if err != nil {
		return err
	}
	s.size += len(text)
	if s.size > MaxSize {
		return fmt.Errorf("the input is larger than %d MiB; give only the workload and what belongs to it", MaxSize>>20)
	}
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		if text, err = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text); err != nil {
			return err
		}
	}
	text, marked := bytes.CutPrefix(text, []byte(byteOrderMark))
	found := splitJSON(text)
	if found == nil {
		found = splitYAML(text)
		if marked && len(s.documents) == 0 {
			s.mark = byteOrderMark
		}
	}
	for _, d := range found {
		if err := d.parse(); err != nil {
			return d.explain(err)
		}
	}
	s.documents = append(s.documents, found...)
	return nil
}

// startsDocument reports whether the text begins with a marker. In YAML no value can have one at the start of a line.
func startsDocument(text []byte) bool {
	rest, found := bytes.CutPrefix(text, []byte("---"))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

func splitYAML(text []byte) (all []*document) {
	start, end, number := 0, 0, 0
	for line := range bytes.Lines(text) {
		number++
		if all == nil || startsDocument(line) {
			all, start = append(all, &document{line: number}), end
		}
		end += len(line)
		all[len(all)-1].text = text[start:end]
	}
	return all
}

// marker is the line that starts the document, unless a value begins on it.
func (d *document) marker() []byte {
	line, _, _ := bytes.Cut(d.text, []byte("\n"))
	if !startsDocument(line) {
		return nil
	} else if rest := bytes.TrimSpace(line[3:]); len(rest) > 0 && rest[0] != '#' {
		return d.text[:3]
	}
	return line
}

func (d *document) parse() error {
	tree, err := d.parseText()
	if err != nil || len(tree.Content) == 0 || isNull(tree.Content[0]) {
		return err
	}
	if d.tree, err = new(expander).expand(tree, false, 0); err != nil {
		return err
	}
	roots, items := d.tree.Content[:1], Get(d.tree.Content[0], "items")
	if kind := Text(roots[0], "kind"); strings.HasSuffix(kind, "List") && items != nil && items.Kind == yaml.SequenceNode {
		d.isList, roots = true, items.Content
	}
	for _, root := range roots {
		if root.Kind != yaml.MappingNode || Text(root, "kind") == "" {
			return errors.New("it has no kind, so it is no Kubernetes object; give manifests, as for kubectl apply")
		}
		d.objects = append(d.objects, &Object{Root: root, Before: Copy(root), in: d})
	}
	return nil
}

func (d *document) parseText() (*Node, error) {
	if d.isJSON {
		decoder := json.NewDecoder(bytes.NewReader(d.text))
		decoder.UseNumber()
		root, err := parseJSON(decoder)
		return &Node{Kind: yaml.DocumentNode, Content: []*Node{root}}, err
	}
	tree := new(Node)
	if bytes.HasPrefix(d.text, []byte("%YAML")) {
		return tree, nil
	}
	// With CRLF, the library misplaces comments.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(d.text[len(d.marker()):], []byte("\r\n"), []byte("\n"))))
	if err := decoder.Decode(tree); errors.Is(err, io.EOF) {
		return tree, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New(`more follows its end; put a line of "---" between documents`)
	}
	return tree, nil
}

// explain counts the parser's line from the start of the file.
func (d *document) explain(err error) error {
	line, problem := d.line, strings.TrimPrefix(err.Error(), "yaml: ")
	if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(problem); match != nil {
		within, _ := strconv.Atoi(match[1])
		line, problem = line+within-1, match[2]
	}
	if problem != err.Error() && bytes.Contains(d.text, []byte("{{")) {
		problem += `; if this is a chart's template, give the output of "helm template"`
	} else if problem != err.Error() {
		problem += "; mend the YAML there"
	}
	return fmt.Errorf("the document at line %d: %s", line, problem)
}
