package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// zoneRemedy ends each error about a zone's name.
const zoneRemedy = "name a place, like Europe/Berlin or America/New_York, or UTC"

// abbreviations are in the time zone database, but are refused because they do not make clear
// whether summer time is meant: EST has none, whereas CET has.
var abbreviations = []string{"CET", "EET", "EST", "HST", "MET", "MST", "WET"}

// irregularWords are the words in the database's names that are not simply capitalized.
var irregularWords = []string{
	"au", "es", "of",
	"ACT", "CHAT", "GB", "GMT", "IN", "LHI", "NSW", "NZ", "PRC", "ROC", "ROK", "SU", "UCT", "US", "UTC",
	"CST", "CDT", "EST", "EDT", "MST", "MDT", "PST", "PDT",
	"BajaNorte", "BajaSur", "ComodRivadavia", "DeNoronha", "DumontDUrville", "EasterIsland", "McMurdo",
}

// ParseZone finds a zone by its name. The name may be in any letter case, and may have spaces for
// underscores.
func ParseZone(text string) (Zone, error) {
	name := canonicalCase(strings.Join(strings.Fields(text), "_"))
	if name == "" {
		return Zone{}, errors.New("is empty; " + zoneRemedy)
	}
	if name == "Local" {
		return LocalZone()
	}

	rules, err := time.LoadLocation(name)
	upper := strings.ToUpper(name)
	isUnknownAbbreviation := err != nil && len(name) <= 5 && strings.HasSuffix(upper, "T") // Like CEST.
	if slices.Contains(abbreviations, upper) || isUnknownAbbreviation {
		return Zone{}, fmt.Errorf("%q is an abbreviation, which does not say when the clocks change; %s",
			upper, zoneRemedy)
	}
	if err != nil {
		return Zone{}, fmt.Errorf("%.60q is not a known time zone; %s", strings.TrimSpace(text), zoneRemedy)
	}
	return Zone{name: name, rules: rules}, nil
}

// canonicalCase gives a name the letter case that it has in the time zone database. It has to work
// by rule, because Go cannot list the database's names.
func canonicalCase(name string) string {
	rest := strings.ToLower(name[:min(len(name), MaxLength)])
	var out strings.Builder
	for rest != "" {
		word := firstWord(rest)
		out.WriteString(capitalize(word))
		rest = rest[len(word):]
	}
	return out.String()
}

// firstWord returns the ASCII letters at the start of text, or its first byte if there are none.
func firstWord(text string) string {
	end := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) })
	if end < 0 {
		return text
	}
	return text[:max(end, 1)]
}

func capitalize(word string) string {
	for _, irregular := range irregularWords {
		if strings.EqualFold(irregular, word) {
			return irregular
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}
