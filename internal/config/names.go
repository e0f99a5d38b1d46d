package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// maxDerivedNameLength limits a Lease name that we derive from other text. It leaves room for a
	// slot's number and for the suffix of a --local file.
	maxDerivedNameLength = 240
	// hashLength is in hexadecimal digits.
	hashLength = 10
	// replaceableCharacters occur in the names of branches, paths and images, but are not valid in the
	// name of a Lease.
	replaceableCharacters = "_/:@ "
)

// ObjectName parses the name of a Kubernetes object, in any letter case.
func ObjectName(text string) (string, error) {
	name := normalized(text)
	// The length is tested first to keep a huge value away from the regular expression.
	if len(name) > validation.DNS1123SubdomainMaxLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%s is not a valid name; "+
			"use up to 253 letters, digits, '-' and '.', with a letter or digit at each end", Quoted(text))
	}
	return name, nil
}

// NamespaceName parses the name of a Kubernetes namespace, in any letter case.
func NamespaceName(text string) (string, error) {
	name := normalized(text)
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%s is not a valid namespace; "+
			"use up to 63 letters, digits and '-', with a letter or digit at each end", Quoted(text))
	}
	return name, nil
}

// leaseNames parses a comma-separated list of up to most different names, and drops duplicates.
func leaseNames(text string, most int) ([]string, error) {
	var names []string
	for part := range strings.SplitSeq(text, ",") {
		if text != "" && strings.TrimSpace(part) == "" {
			return nil, fmt.Errorf("%s has an empty name; remove the extra comma", Quoted(text))
		}
		name, err := LeaseName(part)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		if len(names) > most {
			return nil, fmt.Errorf("names too many Leases; give at most %d", most)
		}
	}
	return names, nil
}

// LeaseName parses the name of a Lease. It makes a name such as feature/x valid by replacing
// characters and adding a hash, so that feature/x and feature_x remain different Leases.
func LeaseName(text string) (string, error) {
	name := normalized(text)
	if !strings.ContainsAny(name, replaceableCharacters) {
		return ObjectName(text)
	}
	isForbidden := func(r rune) bool {
		return !isNameCharacter(r) && !strings.ContainsRune(replaceableCharacters, r)
	}
	if len(name) > validation.DNS1123SubdomainMaxLength || strings.ContainsFunc(name, isForbidden) {
		return "", fmt.Errorf("%s is not a valid name; use up to 253 letters, digits, spaces and any of - . _ / : @",
			Quoted(text))
	}
	return NameWithHash(name, name, maxDerivedNameLength-hashLength-len("-")), nil
}

// isNameCharacter reports whether r may occur in the name of a Kubernetes object.
func isNameCharacter(r rune) bool {
	return ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') || r == '.' || r == '-'
}

// sanitizeName turns lower-case text into a valid name of at most limit bytes, or "" if nothing is left.
func sanitizeName(text string, limit int) string {
	replaced := strings.Map(func(r rune) rune {
		if isNameCharacter(r) {
			return r
		}
		return '-'
	}, text)
	replaced = replaced[:min(len(replaced), limit)]
	// Each part between dots must start and end with a letter or digit.
	var parts []string
	for part := range strings.SplitSeq(replaced, ".") {
		part = strings.Trim(part, "-")
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

// NameWithHash makes a valid name from up to limit bytes of lower-case text, followed by a hash of
// key. Such names are stored, so the result must never change.
func NameWithHash(text, key string, limit int) string {
	digest := sha256.Sum256([]byte(key))
	hash := hex.EncodeToString(digest[:])[:hashLength]
	name := sanitizeName(text, limit)
	if name == "" {
		return hash
	}
	return name + "-" + hash
}

// NameLeases names the Lease after COMMAND if --lease was not given. It also checks that the names
// of any slots are not too long.
func (j *Job) NameLeases() error {
	if len(j.Leases) == 0 {
		name, err := defaultLeaseName(j.Words[0])
		if err != nil {
			return err
		}
		j.Leases = []string{name}
		j.NamedAfterCommand = true
	}
	names := j.Requirement().Names()
	lastName := names[len(names)-1]
	if _, err := ObjectName(lastName); err != nil {
		return fmt.Errorf("--slots makes the Lease's name too long: %w", err)
	}
	return nil
}

// defaultLeaseName makes a valid name from a command's base name.
func defaultLeaseName(command string) (string, error) {
	if _, isAssignment := AssignedVariable(command); isAssignment {
		return "", errors.New("the first word sets a variable, and cannot name the Lease; give --lease")
	}
	name := sanitizeName(strings.ToLower(filepath.Base(command)), maxDerivedNameLength)
	if name == "" {
		return "", fmt.Errorf("cannot make a Lease name of %s; give one with --lease", Quoted(command))
	}
	return name, nil
}

// AssignedVariable returns the variable that a word such as NAME=value sets. Messages should show only that
// name, because the value may be secret.
func AssignedVariable(word string) (name string, isAssignment bool) {
	name, _, hasEquals := strings.Cut(word, "=")
	return name, hasEquals && !strings.ContainsAny(name, "/ ")
}

// genericPrograms lists shells, interpreters, wrappers and common names of scripts.
const genericPrograms = `sh bash dash ash zsh ksh fish busybox pwsh
	python pypy node nodejs deno bun ruby perl php java dotnet go lua rscript npm npx yarn pnpm bundle uv poetry make
	env sudo su gosu su-exec exec nice nohup timeout time xargs tini dumb-init leaderexec
	entrypoint docker-entrypoint start run init main app server manager`

// IsGenericLeaseName reports whether unrelated jobs are likely to get this same default Lease name. It ignores
// a script's extension and a version, as in python3.12.
func IsGenericLeaseName(leaseName string) bool {
	program := strings.TrimSuffix(leaseName, ".sh")
	program = strings.TrimSuffix(program, ".py")
	program = strings.TrimRight(program, "0123456789.-")
	return slices.Contains(strings.Fields(genericPrograms), program)
}
