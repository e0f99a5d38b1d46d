package documents

import (
	"errors"

	"go.yaml.in/yaml/v3"
)

// With aliases, a short text can stand for a huge or infinite value. These limits prevent that.
const (
	maxAliasedNodes = 200_000
	maxDepth        = 1_000
)

var errTooManyAliases = errors.New("its aliases expand to too much data; write it out without them")

// expand returns a copy of a tree in which aliases and merge keys are replaced by what they stand
// for. An edit then affects only one place. For example, a selector and a pod's labels often share
// an anchor.
func expand(tree *Node) (*Node, error) {
	return new(expander).expand(tree, false, 0)
}

// An expander counts the nodes that it has reached through an alias.
type expander struct{ aliasedNodes int }

func (e *expander) expand(node *Node, inAlias bool, depth int) (*Node, error) {
	if inAlias {
		e.aliasedNodes++
	}
	if e.aliasedNodes > maxAliasedNodes || depth > maxDepth {
		return nil, errTooManyAliases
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
		expanded.Content = resolveMerges(expanded)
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

// resolveMerges returns a map's Content without merge keys ("<<") or repeated keys. The map's own
// keys override merged ones. If it repeats a key, as Helm allows, the last value counts.
func resolveMerges(node *Node) []*Node {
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
		for _, source := range sources {
			result.addMissing(source)
		}
	}
	return result.content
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

// addMissing copies the entries of source whose keys are new. It ignores a source that is not a map.
func (b *mapBuilder) addMissing(source *Node) {
	if source.Kind != yaml.MappingNode {
		return
	}
	for key, value := range entries(source) {
		if _, exists := b.valueIndex[key.Value]; !exists {
			b.set(key, value)
		}
	}
}
