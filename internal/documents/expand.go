package documents

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// An expander copies trees, and replaces aliases and merge keys by what they stand for. An edit then
// affects only one place. For example, a selector and a pod's labels often share an anchor.
//
// One expander serves a whole Stream, and applies the limits of limits.go to it.
type expander struct{ used usage }

func (e *expander) expand(node *Node, inAlias bool, depth int) (*Node, error) {
	if err := e.used.add(node, inAlias, depth); err != nil {
		return nil, err
	}
	if node.Kind == yaml.AliasNode {
		return e.expand(node.Alias, true, depth+1)
	}

	expanded := copyWithoutContent(node, inAlias)
	for _, original := range node.Content {
		child, err := e.expand(original, inAlias, depth+1)
		if err != nil {
			return nil, err
		}
		if expanded.Style&yaml.FlowStyle != 0 && isNull(child) {
			child.Value = "null" // Inside brackets, the library writes an omitted value as ''.
		}
		expanded.Content = append(expanded.Content, child)
	}
	if expanded.Kind == yaml.MappingNode {
		var err error
		expanded.Content, err = resolveMerges(expanded)
		return expanded, err
	}
	return expanded, nil
}

// copyWithoutContent also drops the anchor, and any comments that an alias would repeat.
func copyWithoutContent(node *Node, inAlias bool) *Node {
	copied := *node
	copied.Content = nil
	copied.Anchor = ""
	if inAlias {
		copied.HeadComment = ""
		copied.LineComment = ""
		copied.FootComment = ""
	}
	if copied.Style&yaml.FoldedStyle != 0 {
		copied.Style = yaml.LiteralStyle // The library adds lines to folded text.
	}
	return &copied
}

// resolveMerges returns a map's Content without merge keys ("<<") or repeated keys.
//
// As for kubectl, the last value of a key counts, even if that comes from a merge. The YAML standard
// would let the map's own keys win. Within a list of merged maps, the first counts.
func resolveMerges(node *Node) ([]*Node, error) {
	result := mapBuilder{valueIndex: map[string]int{}}
	for key, value := range entries(node) {
		if key.ShortTag() != "!!merge" {
			result.set(key, value)
			continue
		}
		// A merge key has one map, or a list of maps.
		sources := []*Node{value}
		if value.Kind == yaml.SequenceNode {
			sources = value.Content
		}
		for _, source := range slices.Backward(sources) {
			if source.Kind != yaml.MappingNode {
				return nil, errors.New(`it has a merge key ("<<") whose value is not a map; correct that`)
			}
			for mergedKey, mergedValue := range entries(source) {
				result.set(mergedKey, mergedValue)
			}
		}
	}
	return result.content, nil
}

// A mapBuilder builds the Content of a map. Each key stays where it first appeared.
type mapBuilder struct {
	content    []*Node
	valueIndex map[string]int
}

func (b *mapBuilder) set(key, value *Node) {
	if index, exists := b.valueIndex[key.Value]; exists {
		b.content[index] = value
		return
	}
	b.content = append(b.content, key, value)
	b.valueIndex[key.Value] = len(b.content) - 1
}
