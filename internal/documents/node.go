package documents

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// A Node is a YAML value, with its comments and style. The Content of a map alternates between keys
// and values.
type Node = yaml.Node

func newNull() *Node { return &Node{Kind: yaml.ScalarNode, Value: "null"} }

func isNull(node *Node) bool { return node == nil || node.ShortTag() == "!!null" }

// entries yields the keys and values of a map.
func entries(node *Node) iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

// keysOf lists the keys of the given maps in order, each only once.
func keysOf(maps ...*Node) []string {
	var all []string
	seen := map[string]bool{}
	for _, node := range maps {
		for i := 0; i < len(node.Content); i += 2 {
			if key := node.Content[i].Value; !seen[key] {
				seen[key] = true
				all = append(all, key)
			}
		}
	}
	return all
}

// From converts a Go value to a Node, according to its yaml tags. It panics if the type cannot be
// encoded, which is a programming error.
func From[T any](value T) *Node {
	var node Node
	if err := node.Encode(value); err != nil {
		panic(err)
	}
	return &node
}

// Inline marks a node to be written on one line, and returns it.
func Inline(node *Node) *Node {
	node.Style |= yaml.FlowStyle
	return node
}

// Placeholders maps each placeholder in a [Template] to its value.
type Placeholders map[string]*Node

// Template parses constant YAML, and replaces each scalar that is a placeholder with a copy of its
// value. The values are inserted as nodes, so a user's text is never parsed as YAML. Template
// panics if the text is invalid.
func Template(text string, values Placeholders) *Node {
	var document Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		panic(err)
	}
	values.replaceIn(&document)
	return document.Content[0]
}

func (p Placeholders) replaceIn(node *Node) {
	for i, child := range node.Content {
		if value, isPlaceholder := p[child.Value]; isPlaceholder {
			node.Content[i] = Copy(value)
		} else {
			p.replaceIn(child)
		}
	}
}

// Copy returns a deep copy.
func Copy(node *Node) *Node {
	if node == nil {
		return nil
	}
	copied := *node
	copied.Content = nil
	for _, child := range node.Content {
		copied.Content = append(copied.Content, Copy(child))
	}
	return &copied
}

// Same reports whether two values mean the same. It ignores comments, style, the order of keys, and
// keys whose value is null.
func Same(a, b *Node) bool {
	switch {
	case isNull(a) || isNull(b):
		return isNull(a) && isNull(b)
	case a.Kind != b.Kind:
		return false
	case a.Kind == yaml.ScalarNode:
		return a.Value == b.Value && a.ShortTag() == b.ShortTag()
	case a.Kind == yaml.SequenceNode:
		return slices.EqualFunc(a.Content, b.Content, Same)
	}
	unmatched := map[string]*Node{}
	for key, value := range entries(b) {
		unmatched[key.Value] = value
	}
	for key, value := range entries(a) {
		if !Same(value, unmatched[key.Value]) {
			return false
		}
		delete(unmatched, key.Value)
	}
	for _, value := range unmatched {
		if !isNull(value) {
			return false
		}
	}
	return true
}

// Decode converts a Node to a Go value as kubectl would, so that "no" is false, for example. Struct
// fields match keys of the same name in any letter case. A nil Node gives the zero value.
func Decode[T any](node *Node) (T, error) {
	var value T
	if node == nil {
		return value, nil
	}
	text, err := Encode(node, IndentedLists)
	if err != nil {
		return value, err
	}
	err = kubeyaml.Unmarshal(text, &value)
	return value, err
}

// A ListStyle says where the dashes of a list are written.
type ListStyle int

const (
	// IndentedLists have their dashes indented further than their key.
	IndentedLists ListStyle = iota
	// CompactLists have their dashes directly under their key.
	CompactLists
)

// Encode returns a Node as YAML, indented by two spaces.
func Encode(node *Node, style ListStyle) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if style == CompactLists {
		encoder.CompactSeqIndent()
	}
	encodeErr := encoder.Encode(node)
	closeErr := encoder.Close()
	return out.Bytes(), errors.Join(encodeErr, closeErr)
}
