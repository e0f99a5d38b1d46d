package documents

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// A Node is a YAML value, with its comments and style.
type Node = yaml.Node

// A Path leads down from a Node. A step is a key of a map, or the name of a list's item.
type Path []string

// To returns a longer Path.
func (p Path) To(steps ...string) Path { return slices.Concat(p, steps) }

// position is the index of a step's value in Content, or -1.
func position(parent *Node, step string) int {
	for i, child := range parent.Content {
		if parent.Kind == yaml.MappingNode && i%2 == 0 && child.Value == step {
			return i + 1
		} else if parent.Kind == yaml.SequenceNode && step != "" && Text(child, "name") == step {
			return i
		}
	}
	return -1
}

func isNull(node *Node) bool { return node == nil || node.ShortTag() == "!!null" }

// Get returns nil for a value that is absent or null.
func Get(node *Node, path ...string) *Node {
	for _, step := range path {
		if node == nil || position(node, step) < 0 {
			return nil
		}
		node = node.Content[position(node, step)]
	}
	if isNull(node) {
		return nil
	}
	return node
}

// Text returns a scalar as it is written, or "".
func Text(node *Node, path ...string) string {
	if found := Get(node, path...); found != nil {
		return found.Value
	}
	return ""
}

// Set makes the maps on the way. A value that it replaces passes its comments on.
func Set(node *Node, path Path, value *Node) {
	if len(path) > 1 {
		if Get(node, path[0]) == nil {
			Set(node, path[:1], &Node{Kind: yaml.MappingNode})
		}
		Set(Get(node, path[0]), path[1:], value)
		return
	}
	if at := position(node, path[0]); at >= 0 {
		if old := node.Content[at]; old.Kind == yaml.ScalarNode && value.Kind == yaml.ScalarNode {
			value.LineComment = old.LineComment
		} else if key := node.Content[max(at-1, 0)]; key.LineComment == "" {
			key.LineComment = old.LineComment
		}
		node.Content[at] = value
		return
	}
	if len(node.Content) == 0 {
		node.Style = 0 // As after "annotations: {}".
	}
	node.Content = append(node.Content, From(path[0]), value)
}

// Prepend puts items at the front of a list, which it makes if need be.
func Prepend(node *Node, path Path, items ...*Node) {
	if list := Get(node, path...); list == nil || len(list.Content) == 0 {
		Set(node, path, &Node{Kind: yaml.SequenceNode})
	}
	list := Get(node, path...)
	list.Content = slices.Concat(items, list.Content)
}

// Delete also removes the maps and lists that it leaves empty.
func Delete(node *Node, path Path) {
	at := position(node, path[0])
	if at < 0 {
		return
	}
	if child := node.Content[at]; len(path) > 1 {
		had := len(child.Content)
		Delete(child, path[1:])
		if len(child.Content) > 0 || had == 0 {
			return
		}
	}
	if node.Kind == yaml.MappingNode {
		node.Content = slices.Delete(node.Content, at-1, at+1)
	} else {
		node.Content = slices.Delete(node.Content, at, at+1)
	}
}

// From converts a value by its yaml tags.
func From[T any](value T) *Node {
	var node Node
	if err := node.Encode(value); err != nil {
		panic(err) // The callers' types hold only text and numbers.
	}
	return &node
}

// Inline has a Node written on one line.
func Inline(node *Node) *Node {
	node.Style |= yaml.FlowStyle
	return node
}

// Fill has the values for the blanks of a Template.
type Fill map[string]*Node

// Template parses a constant, and replaces the scalars that are blanks. So a user's text is never parsed.
func Template(text string, fill Fill) *Node {
	var document Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		panic(err)
	}
	var replace func(*Node)
	replace = func(node *Node) {
		for i, child := range node.Content {
			if value, isBlank := fill[child.Value]; isBlank {
				node.Content[i] = Copy(value)
			} else {
				replace(child)
			}
		}
	}
	replace(&document)
	return document.Content[0]
}

// Copy is deep.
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

// Same ignores comments, style, the order of keys, and keys that are null.
func Same(a, b *Node) bool {
	switch {
	case isNull(a) || isNull(b):
		return isNull(a) == isNull(b)
	case a.Kind != b.Kind:
		return false
	case a.Kind == yaml.ScalarNode:
		return a.Value == b.Value && a.ShortTag() == b.ShortTag()
	case a.Kind == yaml.SequenceNode:
		return slices.EqualFunc(a.Content, b.Content, Same)
	}
	return !slices.ContainsFunc(keys(a, b), func(key string) bool { return !Same(Get(a, key), Get(b, key)) })
}

// keys lists each key of the maps once.
func keys(maps ...*Node) (all []string) {
	for _, node := range maps {
		for i := 0; i < len(node.Content); i += 2 {
			if key := node.Content[i].Value; !slices.Contains(all, key) {
				all = append(all, key)
			}
		}
	}
	return all
}

// Read decodes as kubectl does, to which "no" is false. Fields are matched by their names.
func Read[T any](node *Node) (value T, err error) {
	if node == nil {
		return value, nil
	}
	text, err := Encode(node, false)
	if err == nil {
		err = kubeyaml.Unmarshal(text, &value)
	}
	return value, err
}

// Encode indents by two spaces. A compact list has its dashes under its key.
func Encode(node *Node, compactLists bool) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if compactLists {
		encoder.CompactSeqIndent()
	}
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}
