package testscripts

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeBlock       = regexp.MustCompile("(?ms)^```.*?^```")
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// localLink matches the path and the anchor of a link that has no scheme.
	localLink = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	// notInAnchors matches what GitHub drops from a heading.
	notInAnchors = regexp.MustCompile(`[^\w -]`)
)

func proseOf(page string) string {
	return codeBlock.ReplaceAllString(string(must(os.ReadFile(page))), "")
}

func anchorsOf(page string) []string {
	var anchors []string
	for _, heading := range markdownHeading.FindAllStringSubmatch(proseOf(page), -1) {
		words := notInAnchors.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestTheManualsLinks(t *testing.T) {
	for _, page := range pages() {
		for _, link := range localLink.FindAllStringSubmatch(proseOf(page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(target), anchor) {
				t.Errorf("%s: %s has no section %q", page, target, anchor)
			}
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := proseOf("../README.md")
	for _, page := range pages() {
		path := strings.TrimPrefix(page, "../")
		if path != "README.md" && !strings.Contains(readme, "]("+path+")") {
			t.Errorf("README.md has no link to %s", path)
		}
	}
}
