package documents

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark = "\xef\xbb\xbf" // In UTF-8.
	// documentMarker starts a YAML document.
	documentMarker = "---"
)

var (
	errNoKind = errors.New(
		"it has no kind, so it is not a Kubernetes object; give manifests, as for kubectl apply")
	errTrailingText = errors.New(`there is more text after its end; put a line of "---" between documents`)
)

// Read appends the manifests of one file. The file may be YAML or JSON, in UTF-8 or UTF-16.
func (s *Stream) Read(file io.Reader) error {
	text, err := s.readWithinLimit(file)
	if err != nil {
		return err
	}
	text, err = toUTF8(text)
	if err != nil {
		return err
	}
	text, hasByteOrderMark := bytes.CutPrefix(text, []byte(byteOrderMark))

	found, isJSON := splitJSON(text)
	if !isJSON {
		found = splitYAML(text)
		if hasByteOrderMark && len(s.documents) == 0 {
			s.hasByteOrderMark = true
		}
	}
	if len(s.documents)+len(found) > maxDocuments {
		return errTooManyDocuments
	}
	for _, d := range found {
		if err := d.parse(&s.expander); err != nil {
			return d.explain(err)
		}
	}
	s.documents = append(s.documents, found...)
	return nil
}

// readWithinLimit reads a whole file, and counts it against MaxSize.
func (s *Stream) readWithinLimit(file io.Reader) ([]byte, error) {
	remaining := MaxSize - s.size
	text, err := io.ReadAll(io.LimitReader(file, int64(remaining+1)))
	if err != nil {
		return nil, err
	}
	s.size += len(text)
	if s.size > MaxSize {
		return nil, fmt.Errorf("the input is larger than %d MiB; give only the workload and what belongs to it",
			MaxSize>>20)
	}
	return text, nil
}

// toUTF8 converts UTF-16, which Windows tools often write. It returns other text unchanged.
func toUTF8(text []byte) ([]byte, error) {
	isUTF16 := bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff"))
	if !isUTF16 {
		return text, nil
	}
	return unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(text)
}

// startsWithMarker reports whether text begins with the "---" that starts a document.
func startsWithMarker(text []byte) bool {
	rest, found := bytes.CutPrefix(text, []byte(documentMarker))
	if !found {
		return false
	}
	return len(rest) == 0 || bytes.ContainsAny(rest[:1], " \t\r\n")
}

// splitYAML divides text into documents without parsing it. That is safe, because YAML allows no
// value to have a document marker at the start of a line. Like splitJSON, it stops past maxDocuments.
func splitYAML(text []byte) []*document {
	var all []*document
	var current *document
	var start, end, lineNumber int
	for line := range bytes.Lines(text) {
		if len(all) > maxDocuments {
			break
		}
		lineNumber++
		if current == nil || startsWithMarker(line) {
			current = &document{line: lineNumber}
			all = append(all, current)
			start = end
		}
		end += len(line)
		current.text = text[start:end]
	}
	return all
}

// markerText returns the document's "---" with any comment on that line, or nil if it has no marker.
func (d *document) markerText() []byte {
	firstLine, _, _ := bytes.Cut(d.text, []byte("\n"))
	if !startsWithMarker(firstLine) {
		return nil
	}
	rest := bytes.TrimSpace(firstLine[len(documentMarker):])
	valueFollows := len(rest) > 0 && rest[0] != '#'
	if valueFollows {
		return firstLine[:len(documentMarker)]
	}
	return firstLine
}

// parse fills in the document's tree and objects.
func (d *document) parse(e *expander) error {
	if err := checkDensity(d.text); err != nil {
		return err
	}
	tree, err := d.parseTree()
	if err != nil {
		return err
	}
	if len(tree.Content) == 0 || isNull(tree.Content[0]) {
		return nil // The document is empty, or has only comments.
	}
	d.tree, err = e.expand(tree, false, 0)
	if err != nil {
		return err
	}

	value := d.tree.Content[0]
	roots := []*Node{value}
	d.isList = isListObject(value)
	if d.isList {
		roots = Get(value, "items").Content
	}
	for _, root := range roots {
		if d.isTypedList() && root.Kind == yaml.MappingNode && Text(root, "kind") == "" {
			// The API server leaves these out of the items.
			Set(root, Path{"apiVersion"}, From(Text(value, "apiVersion")))
			Set(root, Path{"kind"}, From(strings.TrimSuffix(Text(value, "kind"), "List")))
		}
		if root.Kind != yaml.MappingNode || Text(root, "kind") == "" {
			return errNoKind
		}
		if countNodes(root) > maxEditedNodes {
			return errTooLargeToEdit
		}
		d.objects = append(d.objects, &Object{Root: root, Before: Copy(root), document: d})
	}
	return nil
}

// isListObject reports whether a value is a List, or a typed list such as a DeploymentList.
func isListObject(value *Node) bool {
	items := Get(value, "items")
	hasItems := items != nil && items.Kind == yaml.SequenceNode
	return hasItems && strings.HasSuffix(Text(value, "kind"), "List")
}

// isTypedList reports whether the document is a list that can hold only one kind of object.
func (d *document) isTypedList() bool { return d.isList && Text(d.tree.Content[0], "kind") != "List" }

// parseTree returns a document node. It has no content if the document is empty.
func (d *document) parseTree() (*Node, error) {
	if d.isJSON {
		return parseJSON(d.text)
	}
	if bytes.HasPrefix(d.text, []byte("%YAML")) {
		// splitYAML has separated this directive from the document that follows it.
		return new(Node), nil
	}
	return parseYAML(d.text[len(d.markerText()):])
}

func parseYAML(text []byte) (*Node, error) {
	// With CRLF, the library misplaces comments.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	// kubectl ends the last line too, which matters within a block string.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	tree := new(Node)
	err := decoder.Decode(tree)
	if errors.Is(err, io.EOF) {
		return tree, nil
	}
	if err != nil {
		return nil, err
	}
	err = decoder.Decode(new(Node))
	if !errors.Is(err, io.EOF) {
		return nil, errTrailingText
	}
	return tree, nil
}

// explain adds the line number within the file to an error, and a remedy to a syntax error.
//
// It has to take the error's text apart, because the YAML library has no type for syntax errors.
// They read "yaml: line N: PROBLEM" or "yaml: PROBLEM", where N counts from the document's start.
func (d *document) explain(err error) error {
	line := d.line
	problem, isSyntaxError := strings.CutPrefix(err.Error(), "yaml: ")
	if isSyntaxError {
		if match := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(problem); match != nil {
			lineInDocument, _ := strconv.Atoi(match[1])
			line += lineInDocument - 1
			problem = match[2]
		}
		problem += "; " + d.syntaxRemedy()
	}
	return fmt.Errorf("the document at line %d: %s", line, problem)
}

func (d *document) syntaxRemedy() string {
	if bytes.Contains(d.text, []byte("{{")) {
		return `if this is a chart's template, give the output of "helm template"`
	}
	return "fix the YAML there"
}
