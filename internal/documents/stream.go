package documents

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Stream holds the manifests of one or more files. The zero Stream is empty and ready to use.
type Stream struct {
	documents []*document
	// size is the number of bytes read so far.
	size     int
	expander expander
	// hasByteOrderMark is set if the first file is YAML and starts with one. The output does too.
	hasByteOrderMark bool
}

// A document is one YAML document, or one top-level JSON object.
type document struct {
	// text is the original text, including any "---" at its start. It is nil for an added document.
	text []byte
	// line is the line of its file at which the document starts.
	line   int
	isJSON bool
	// tree is the YAML document node, which holds the comments around its one value. It is nil if
	// the document is empty.
	tree *Node
	// isList is set if that value is a List, whose items are the objects. Otherwise it is the object.
	isList  bool
	objects []*Object
	// styleFrom is set for an added document, which copies the indentation and line ends of that one.
	styleFrom *document
}

// An Object is one Kubernetes object in a Stream.
type Object struct {
	// Root is the current content. Callers may edit it in place.
	Root *Node
	// Before is the content as it was read. It is nil for an Object that has been added.
	Before *Node
	// Removed omits the Object from the output.
	Removed bool

	document *document
}

// Kind returns the object's kind, such as "Deployment".
func (o *Object) Kind() string { return Text(o.Root, "kind") }

// Group returns the API group, which is empty for the core group.
func (o *Object) Group() string {
	group, _, hasGroup := strings.Cut(Text(o.Root, "apiVersion"), "/")
	if !hasGroup {
		return ""
	}
	return group
}

// Name returns metadata.name, or else metadata.generateName without its final separator.
func (o *Object) Name() string {
	return cmp.Or(Text(o.Root, "metadata", "name"), strings.TrimRight(Text(o.Root, "metadata", "generateName"), "-."))
}

// Namespace returns metadata.namespace, which may be empty.
func (o *Object) Namespace() string { return Text(o.Root, "metadata", "namespace") }

// String returns KIND/NAME.
func (o *Object) String() string { return o.Kind() + "/" + o.Name() }

// Changed reports whether the object has been added, removed or given another meaning.
func (o *Object) Changed() bool { return o.Removed || !Same(o.Before, o.Root) }

// Objects returns a new slice of all objects in order, including the removed ones.
func (s *Stream) Objects() []*Object {
	var all []*Object
	for _, d := range s.documents {
		all = append(all, d.objects...)
	}
	return all
}

// Add inserts a new object before next. If next is an item of a List, the new object joins that List,
// unless that is a typed one.
func (s *Stream) Add(root *Node, next *Object) {
	nextDocument := next.document
	if nextDocument.isList && !nextDocument.isTypedList() {
		added := &Object{Root: root, document: nextDocument}
		nextDocument.objects = insertBefore(nextDocument.objects, next, added)
		return
	}
	added := &document{
		isJSON:    nextDocument.isJSON,
		tree:      newDocumentNode(root),
		styleFrom: nextDocument,
	}
	added.objects = []*Object{{Root: root, document: added}}
	s.documents = insertBefore(s.documents, nextDocument, added)
}

func insertBefore[T comparable](list []T, next, added T) []T {
	return slices.Insert(list, slices.Index(list, next), added)
}

func newDocumentNode(value *Node) *Node {
	return &Node{Kind: yaml.DocumentNode, Content: []*Node{value}}
}
