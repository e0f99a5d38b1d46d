package documents

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Path leads from a Node to one of its descendants. Each step is either a key of a map, or the
// "name" field of an item in a list. For example: {"spec", "containers", "web", "image"}.
type Path []string

// To returns a new Path with more steps at its end.
func (p Path) To(steps ...string) Path { return slices.Concat(p, steps) }

// Pointer formats the Path as a JSON pointer (RFC 6901).
func (p Path) Pointer() string {
	escaper := strings.NewReplacer("~", "~0", "/", "~1")
	var text strings.Builder
	for _, step := range p {
		text.WriteString("/" + escaper.Replace(step))
	}
	return text.String()
}

// ParsePointer is the inverse of [Path.Pointer]. It ignores any text before the first slash.
func ParsePointer(text string) Path {
	unescaper := strings.NewReplacer("~1", "/", "~0", "~")
	var path Path
	for _, step := range strings.Split(text, "/")[1:] {
		path = append(path, unescaper.Replace(step))
	}
	return path
}

// WithIndexes replaces the names of list items by their indexes, which a JSON patch requires. The
// Path must exist in node.
func (p Path) WithIndexes(node *Node) Path {
	var indexed Path
	for _, step := range p {
		child := Get(node, step)
		if node.Kind == yaml.SequenceNode {
			step = strconv.Itoa(slices.Index(node.Content, child))
		}
		indexed = append(indexed, step)
		node = child
	}
	return indexed
}

// childIndex returns the index in parent.Content of the value to which a step leads, or -1.
func childIndex(parent *Node, step string) int {
	if parent.Kind == yaml.SequenceNode && step != "" {
		return slices.IndexFunc(parent.Content, func(item *Node) bool { return Text(item, "name") == step })
	}
	if parent.Kind == yaml.MappingNode {
		for i := 0; i < len(parent.Content); i += 2 {
			if parent.Content[i].Value == step {
				return i + 1
			}
		}
	}
	return -1
}

// Get returns the value at a path, or nil if that is absent or null.
func Get(node *Node, path ...string) *Node {
	for _, step := range path {
		if node == nil {
			return nil
		}
		index := childIndex(node, step)
		if index < 0 {
			return nil
		}
		node = node.Content[index]
	}
	if isNull(node) {
		return nil
	}
	return node
}

// Text returns the scalar at a path as it is written, or "" if there is none.
func Text(node *Node, path ...string) string {
	if found := Get(node, path...); found != nil {
		return found.Value
	}
	return ""
}

// Len returns the number of items in the list at a path, or 0 if the list is absent.
func Len(node *Node, path ...string) int {
	if found := Get(node, path...); found != nil {
		return len(found.Content)
	}
	return 0
}

// Set stores a value at a path, creating any maps that are missing on the way. If it replaces a
// value, it keeps the comment on that line.
func Set(node *Node, path Path, value *Node) {
	last := len(path) - 1
	for _, step := range path[:last] {
		if Get(node, step) == nil {
			setChild(node, step, &Node{Kind: yaml.MappingNode})
		}
		node = Get(node, step)
	}
	setChild(node, path[last], value)
}

func setChild(parent *Node, step string, value *Node) {
	if index := childIndex(parent, step); index >= 0 {
		replaceChild(parent, index, value)
		return
	}
	if len(parent.Content) == 0 {
		parent.Style = 0 // An empty map is written as "{}". With entries, it should be a block.
	}
	parent.Content = append(parent.Content, From(step), value)
}

// replaceChild moves the old value's line comment to the new value if both are scalars, and
// otherwise to the key.
func replaceChild(parent *Node, index int, value *Node) {
	old := parent.Content[index]
	key := parent.Content[max(index-1, 0)]
	if old.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode {
		value.LineComment = old.LineComment
	} else if key.LineComment == "" {
		key.LineComment = old.LineComment
	}
	parent.Content[index] = value
}

// Prepend puts items at the front of the list at a path, creating the list if necessary.
func Prepend(node *Node, path Path, items ...*Node) {
	if Len(node, path...) == 0 {
		Set(node, path, &Node{Kind: yaml.SequenceNode}) // This also turns "[]" into a block.
	}
	list := Get(node, path...)
	list.Content = slices.Concat(items, list.Content)
}

// Delete removes the value at a path, and then each map or list that this leaves empty.
func Delete(node *Node, path Path) {
	index := childIndex(node, path[0])
	if index < 0 {
		return
	}
	if len(path) == 1 {
		deleteChild(node, index)
		return
	}
	child := node.Content[index]
	wasEmpty := len(child.Content) == 0
	Delete(child, path[1:])
	if len(child.Content) == 0 && !wasEmpty {
		deleteChild(node, index)
	}
}

func deleteChild(parent *Node, index int) {
	first := index
	if parent.Kind == yaml.MappingNode {
		first = index - 1 // Delete the key too.
	}
	parent.Content = slices.Delete(parent.Content, first, index+1)
}
