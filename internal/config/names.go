package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// madeNameLength leaves room for a slot's number, and for a file's suffix.
	madeNameLength = 240
	// sumLength is in hexadecimal digits.
	sumLength = 10
	// mendable are the characters of branches, paths and images that a Lease's name cannot have.
	mendable = "_/:@ "
)

// ObjectName accepts what Kubernetes does, in any letter case.
func ObjectName(text string) (string, error) {
	if name := folded(text); len(name) <= validation.DNS1123SubdomainMaxLength && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name, nil
	}
	return "", fmt.Errorf("%s is not a valid name; use up to 253 letters, digits, '-' and '.', with a letter or digit at each end", Quoted(text))
}

// NamespaceName does the same for a namespace.
func NamespaceName(text string) (string, error) {
	if name := folded(text); len(validation.IsDNS1123Label(name)) == 0 {
		return name, nil
	}
	return "", fmt.Errorf("%s is not a valid namespace; use up to 63 letters, digits and '-', with a letter or digit at each end", Quoted(text))
}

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

// LeaseName makes a name such as a branch's valid. The sum keeps apart names that differ only in what is replaced.
func LeaseName(text string) (string, error) {
	name := folded(text)
	if !strings.ContainsAny(name, mendable) {
		return ObjectName(text)
	}
	if len(name) > validation.DNS1123SubdomainMaxLength || strings.ContainsFunc(name, func(r rune) bool {
		return !plain(r) && !strings.ContainsRune(mendable+"-", r)
	}) {
		return "", fmt.Errorf("%s is not a valid name; use up to 253 letters, digits, spaces and any of - . _ / : @", Quoted(text))
	}
	return NameWithSum(name, name, madeNameLength-sumLength-1), nil
}

func plain(r rune) bool { return r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '.' }

// mend makes a valid name of lower-case text, or an empty one.
func mend(text string, limit int) string {
	mended := strings.Map(func(r rune) rune {
		if plain(r) {
			return r
		}
		return '-'
	}, text)
	var parts []string
	for part := range strings.SplitSeq(mended[:min(len(mended), limit)], ".") {
		part = strings.Trim(part, "-")
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ".")
}

// NameWithSum makes a valid name of lower-case text. The sum keeps apart those whose keys differ.
func NameWithSum(text, key string, limit int) string {
	return strings.TrimPrefix(mend(text, limit)+"-"+fmt.Sprintf("%x", sha256.Sum256([]byte(key)))[:sumLength], "-")
}

// NameLeases fills in the default name, and checks the names of slots.
func (j *Job) NameLeases() error {
	if len(j.Leases) == 0 {
		name, err := defaultLease(j.Words[0])
		if err != nil {
			return err
		}
		j.Leases, j.NamedAfterCommand = []string{name}, true
	}
	names := j.Elector().Names()
	if _, err := ObjectName(names[len(names)-1]); err != nil {
		return fmt.Errorf("--slots makes the Lease's name too long: %w", err)
	}
	return nil
}

// Assigned returns the name in a word like NAME=value, whose value may be secret.
func Assigned(word string) (name string, isAssignment bool) {
	name, _, isAssignment = strings.Cut(word, "=")
	return name, isAssignment && !strings.ContainsAny(name, "/ ")
}

// defaultLease makes a valid name of a command's base name.
func defaultLease(command string) (string, error) {
	if _, isAssignment := Assigned(command); isAssignment {
		return "", errors.New("the first word sets a variable, and cannot name the Lease; give --lease")
	}
	if name := mend(strings.ToLower(filepath.Base(command)), madeNameLength); name != "" {
		return name, nil
	}
	return "", fmt.Errorf("cannot make a Lease name of %s; give one with --lease", Quoted(command))
}

// Generic reports whether unrelated jobs are likely to have this default name.
func Generic(lease string) bool {
	name := strings.TrimRight(strings.TrimSuffix(strings.TrimSuffix(lease, ".sh"), ".py"), "0123456789.-")
	return slices.Contains(strings.Fields(`sh bash dash ash zsh ksh fish busybox pwsh
		python pypy node nodejs deno bun ruby perl php java dotnet go lua rscript npm npx yarn pnpm bundle uv poetry make
		env sudo su gosu su-exec exec nice nohup timeout time xargs tini dumb-init leaderexec
		entrypoint docker-entrypoint start run init main app server manager`), name)
}
