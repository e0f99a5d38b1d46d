// Mutate writes an overlay for "go build" that contains every mutant of scripts/mutants, so that they
// need only one build. The variable MUTANT selects one by its number, which starts at 1.
//
// Usage:
//
//	mutate DIRECTORY [NAME FILE FROM TO]...
//
// A mutant replaces the first FROM in FILE, which must be within the body of a function. The
// mutated body is put in front of the real one, under a test of the mutant's number.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// selector is added to each package that has a mutant.
const selector = `package %s

import (
	"os"
	"strconv"
)

var activeMutant, _ = strconv.Atoi(os.Getenv("MUTANT"))
`

// guardedBody has a line directive, so that the compiler's errors name the mutant.
const guardedBody = `
if activeMutant == %d {
//line /the mutant "%s" does not compile:1
%s
%s
}
//line %s:%d
`

type mutant struct {
	number         int
	name, from, to string
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args)%4 != 1 {
		return errors.New("usage: mutate DIRECTORY [NAME FILE FROM TO]... ")
	}
	byFile := map[string][]mutant{}
	for i, fields := range slices.Collect(slices.Chunk(args[1:], 4)) {
		path := fields[1]
		byFile[path] = append(byFile[path], mutant{number: i + 1, name: fields[0], from: fields[2], to: fields[3]})
	}
	overlay := map[string]string{}
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(byFile)) {
		errs = append(errs, addFile(overlay, path, byFile[path]))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return writeOverlay(args[0], overlay)
}

// addFile adds the text of one file with all its mutants, and its package's selector.
func addFile(overlay map[string]string, path string, mutants []mutant) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	source := string(data)
	file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
	if err != nil {
		return err
	}
	insertions := map[int]string{}
	var errs []error
	for _, m := range mutants {
		offset, text, err := m.insertion(file, path, source)
		errs = append(errs, err)
		insertions[offset] += text
	}
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(insertions))) {
		source = source[:offset] + insertions[offset] + source[offset:]
	}
	overlay[path] = source
	overlay[filepath.Join(filepath.Dir(path), "active_mutant.go")] = fmt.Sprintf(selector, file.Name.Name)
	return errors.Join(errs...)
}

// insertion returns the mutated body, and the offset at which the real one starts.
func (m mutant) insertion(file *ast.File, path, source string) (offset int, text string, err error) {
	at := strings.Index(source, m.from)
	if at < 0 {
		return 0, "", fmt.Errorf("the mutant %q is out of date: %s no longer has: %s", m.name, path, m.from)
	}
	for _, declaration := range file.Decls {
		function, isFunction := declaration.(*ast.FuncDecl)
		if !isFunction || function.Body == nil {
			continue
		}
		start := int(function.Body.Lbrace-file.FileStart) + 1
		end := int(function.Body.Rbrace - file.FileStart)
		if at < start || at+len(m.from) > end {
			continue
		}
		body := source[start:at] + m.to + source[at+len(m.from):end]
		ending := "return"
		if function.Type.Results != nil {
			ending = `panic("the mutant has no result")`
		}
		line := 1 + strings.Count(source[:start], "\n")
		return start, fmt.Sprintf(guardedBody, m.number, m.name, body, ending, filepath.Base(path), line), nil
	}
	return 0, "", fmt.Errorf("the mutant %q must change the body of one function in %s", m.name, path)
}

func writeOverlay(directory string, texts map[string]string) error {
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(directory, fmt.Sprint(len(replace), ".go"))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return err
		}
	}
	data, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(directory, "overlay.json"), data, 0o600)
}
