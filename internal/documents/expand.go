package documents

import (
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Aliases can make a short text stand for a huge value, or for one with no end.
const maxAliased, maxDepth = 200_000, 1_000

var errAliases = errors.New("its aliases stand for too much; write it out without them")

// An expander writes out aliases and merge keys, so that a change in one place shows nowhere else.
// A selector and a pod's labels often share an anchor.
type expander struct{ aliased int }

func (e *expander) expand(node *Node, inAlias bool, depth int) (*Node, error) {
	if inAlias {
		e.aliased++
	}
	if e.aliased > maxAliased || depth > maxDepth {
		return nil, errAliases
	}
	if node.Kind == yaml.AliasNode {
		return e.expand(node.Alias, true, depth+1)
	}
	plain := *node
	plain.Anchor, plain.Content = "", nil
	if inAlias {
		plain.HeadComment, plain.LineComment, plain.FootComment = "", "", ""
	}
	if plain.Style&yaml.FoldedStyle != 0 {
		plain.Style = yaml.LiteralStyle // The library adds lines to folded text.
	}
	for _, child := range node.Content {
		child, err := e.expand(child, inAlias, depth+1)
		if err != nil {
			return nil, err
		}
		if plain.Style&yaml.FlowStyle != 0 && isNull(child) {
			child.Value = "null" // The library would write an empty text.
		}
		plain.Content = append(plain.Content, child)
	}
	if plain.Kind == yaml.MappingNode {
		plain.Content = mergePairs(plain.Content)
	}
	return &plain, nil
}

// mergePairs lets a map's own keys beat merged ones. Of keys that are repeated, as Helm allows, the last counts.
func mergePairs(pairs []*Node) (merged []*Node) {
	places := map[string]int{}
	put := func(key, value *Node, wins bool) {
		if at, seen := places[key.Value]; !seen {
			merged = append(merged, key, value)
			places[key.Value] = len(merged) - 1
		} else if wins {
			merged[at] = value
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0].ShortTag() != "!!merge" {
			put(pair[0], pair[1], true)
			continue
		}
		sources := []*Node{pair[1]}
		if pair[1].Kind == yaml.SequenceNode {
			sources = pair[1].Content
		}
		for _, source := range sources {
			for i := 0; source.Kind == yaml.MappingNode && i < len(source.Content); i += 2 {
				put(source.Content[i], source.Content[i+1], false)
			}
		}
	}
	return merged
}
