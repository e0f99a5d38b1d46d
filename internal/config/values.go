package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"leaderexec/internal/calendar"
	"leaderexec/internal/printable"
	"leaderexec/lock/feature/hold"
	"leaderexec/lock/feature/peering"
	"leaderexec/lock/feature/runs"
	"leaderexec/lock/feature/schedule"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// Each parser below accepts what people really type: spaces or a CR around a
// value, and any letter case where case means nothing.

func folded(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// NonEmpty trims the spaces around a value, and refuses an empty one.
func NonEmpty(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", errors.New("is empty; give it a value, or leave it out")
	}
	return text, nil
}

func parseSwitch(text string) (bool, error) {
	switch folded(text) {
	case "true", "1", "yes", "on":
		return true, nil
	case "false", "0", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%s is neither true nor false", Quoted(text))
}

func oneOf[T ~string](choices []string) func(string) (T, error) {
	return func(text string) (T, error) {
		word := folded(text)
		if word == "warning" {
			word = "warn"
		}
		if !slices.Contains(choices, word) {
			return "", fmt.Errorf("%s is not known; choose from %s", Quoted(text), strings.Join(choices, ", "))
		}
		return T(word), nil
	}
}

func number(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%s is not a whole number from %d to %d", Quoted(text), least, most)
		}
		return n, nil
	}
}

func wholeNumber(text string) (uint64, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number from 0 to 2^63-1; give one that grows with each release, such as CI's run number", Quoted(text))
	}
	return n, nil
}

var longUnit = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9.]+[dw]`) })

// maxDurationLength is far more than any duration needs.
const maxDurationLength = 100

var errMinuteOrMonth = errors.New("has M, which could be minutes or months; write m for minutes, days as in 30d, or month for a period")

func duration(text string) (time.Duration, error) {
	word := folded(text)
	if len(word) > maxDurationLength {
		word = "too long"
	}
	if strings.Trim(word, "0123456789.") == "" {
		word += "s"
	}
	if strings.Contains(text, "M") && !strings.ContainsAny(word, "hs") && strings.Trim(word, "0123456789.mdw") == "" {
		return 0, fmt.Errorf("%s %w", Quoted(text), errMinuteOrMonth)
	}
	// ParseDuration knows no days, but it adds up a unit that is repeated.
	word = longUnit().ReplaceAllStringFunc(word, func(part string) string {
		return strings.Repeat(part[:len(part)-1]+"h", map[byte]int{'d': 24, 'w': 7 * 24}[part[len(part)-1]])
	})
	d, err := time.ParseDuration(word)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%s is not a duration of up to 290 years; write it like 15, 0.5, 1m30s, 24h or 2d12h", Quoted(text))
	}
	return d, nil
}

func positive(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d < time.Millisecond {
		err = fmt.Errorf("%s is too short; give 1ms or more", Quoted(text))
	}
	return d, err
}

func holdLength(text string) (time.Duration, error) {
	d, err := positive(text)
	if err == nil && d > hold.Max {
		err = fmt.Errorf("%s is too long; give at most 366d", Quoted(text))
	}
	return d, err
}

func jitterLength(text string) (time.Duration, error) {
	d, err := duration(text)
	if err == nil && d > schedule.MaxJitter {
		err = fmt.Errorf("%s is too long; give at most 24h", Quoted(text))
	}
	return d, err
}

// durationOr takes a word for no limit too.
func durationOr(endless string) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		if folded(text) == endless {
			return supervisor.Forever, nil
		}
		d, err := duration(text)
		if err != nil && !errors.Is(err, errMinuteOrMonth) {
			err = fmt.Errorf("%w, or as %q", err, endless)
		}
		return d, err
	}
}

func wholeSeconds(least time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		d, err := duration(text)
		if err == nil && (d%time.Second != 0 || d < least*time.Second || d > math.MaxInt32*time.Second) {
			err = fmt.Errorf("%s will not do: the Lease stores whole seconds; give %d or more of them, up to 68 years", Quoted(text), least)
		}
		return d, err
	}
}

// spec parses when to run.
func spec(text string) (calendar.Schedule, error) {
	ticks, err := calendar.Parse(text)
	if !errors.Is(err, calendar.ErrNoCalendar) {
		return ticks, err
	}
	if _, err := duration(text); err != nil && !errors.Is(err, errMinuteOrMonth) {
		return ticks, fmt.Errorf(`%s is neither a calendar nor a duration; write day, week, month, @hourly, @yearly, 15m, or five fields in quotes like "30 2 * * *"`, Quoted(text))
	}
	period, err := wholeSeconds(1)(text)
	return calendar.Every(period), err
}

// label parses one line of text that is stored on the Lease.
func label(limit int) func(string) (string, error) {
	return func(text string) (string, error) {
		text, err := NonEmpty(text)
		switch {
		case err != nil:
			return "", err
		case len(text) > limit || lease.StoredLength(text) > limit:
			return "", fmt.Errorf("is too long; shorten it to %d bytes, counting quotes and backslashes twice", limit)
		case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
			return "", errors.New("has control characters or is not UTF-8; give one line of plain text")
		}
		return text, nil
	}
}

// Key reads any key that a Lease may have, even one that --once refuses.
func Key(text string) (string, error) { return label(runs.MaxKeyLength)(text) }

// parseMessage joins lines, since a message is often a commit's.
func parseMessage(text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	if text == "" {
		return "", nil
	}
	return label(lease.MaxMessageLength)(printable.Escape(text))
}

// placeholder says so if text is what a shell, the kubelet or a template leaves where a value is missing.
func placeholder(text string) error {
	word := folded(text)
	has := func(mark string) bool { return strings.Contains(word, mark) }
	switch {
	case has("$(") || has("${") || strings.HasPrefix(word, "$"):
		return fmt.Errorf("%s has an unexpanded variable; in a manifest, write $(NAME) and define it in the container's env", Quoted(text))
	case has("{{"):
		return fmt.Errorf("%s has an unexpanded template; render it first", Quoted(text))
	case slices.ContainsFunc([]string{"<nil>", "%!", "<no value>", "<none>", "[object object]"}, has),
		slices.Contains([]string{"null", "nil", "none", "undefined", `""`, "''"}, word):
		return fmt.Errorf("%s is what a template gives for a missing value; set the value that it names", Quoted(text))
	}
	return nil
}

// identifier refuses what every release would share, so that all would pass for the first.
func identifier(limit int) func(string) (string, error) {
	return func(text string) (string, error) {
		if err := placeholder(text); err != nil {
			return "", err
		}
		return label(limit)(text)
	}
}

// localDirectory refuses what would make a folder of an odd name, and so a lock that nobody shares.
func localDirectory(text string) (string, error) {
	dir, err := NonEmpty(text)
	first, _, nested := strings.Cut(dir, "/")
	_, port, _ := strings.Cut(first, ":")
	_, notAPort := strconv.ParseUint(port, 10, 16)
	switch {
	case nested && strings.HasSuffix(first, ":"), notAPort == nil:
		// The rest is not quoted, as it may hold a password.
		return "", fmt.Errorf("%s is an address, not a directory; it locks on one machine only, so give a path, or use --store for PostgreSQL", Quoted(first+"..."))
	case strings.HasPrefix(dir, "~"), strings.HasPrefix(dir, "$"):
		return "", fmt.Errorf("%s has not been expanded by a shell; give the full path", Quoted(dir))
	case folded(dir) == "true", folded(dir) == "false":
		return "", fmt.Errorf("%s is no directory; give a path, or leave it out to use Kubernetes", Quoted(dir))
	}
	return dir, cmp.Or(err, placeholder(dir))
}

func listenAddress(text string) (string, error) {
	address := strings.TrimSpace(text)
	if _, err := strconv.Atoi(address); err == nil {
		address = ":" + address
	}
	if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
		return "", fmt.Errorf("%s is not an address; write it like :8080 or 127.0.0.1:8080", Quoted(text))
	}
	return address, nil
}

// An Address is the value of --advertise. Either part may be empty.
type Address struct{ Host, Port string }

func parseAddress(text string) (Address, error) {
	host, port, err := net.SplitHostPort(folded(text))
	if err != nil { // There is no port, and an IPv6 address may come with or without its brackets.
		host, port = strings.TrimSuffix(strings.TrimPrefix(folded(text), "["), "]"), ""
	}
	if (err != nil || host != "") && !peering.IsHost(host) || err == nil && !peering.IsPort(port) {
		return Address{}, fmt.Errorf("%s is not an address that others can call; write it like 10.0.0.7, host-1:8080 or [fd00::7]:8080", Quoted(text))
	}
	return Address{host, port}, nil
}

// maxRideOut keeps the stated duration below a day, for which a waiter with a time limit still watches.
const maxRideOut = 12 * time.Hour

func outageLength(text string) (time.Duration, error) {
	d, err := duration(text)
	if err != nil || d > maxRideOut {
		err = fmt.Errorf("%s is not a duration of up to 12h; give the longest outage that you expect, such as 5m", Quoted(text))
	}
	return d, err
}

// A PodLabel is the value of --label-pod.
type PodLabel struct{ Key, Value string }

func parsePodLabel(text string) (PodLabel, error) {
	key, value, found := strings.Cut(text, "=")
	label := PodLabel{strings.TrimSpace(key), strings.TrimSpace(value)}
	if !found || len(validation.IsQualifiedName(label.Key))+len(validation.IsValidLabelValue(label.Value)) > 0 {
		return PodLabel{}, fmt.Errorf("%s is not a Kubernetes label; write it like role=leader", Quoted(text))
	}
	return label, nil
}

// An Account is a service account. An empty Namespace is the Role's own.
type Account struct{ Namespace, Name string }

func parseAccount(text string) (a Account, err error) {
	if namespace, name, found := strings.Cut(text, ":"); found {
		a.Namespace, err = NamespaceName(namespace)
		if err != nil {
			return a, err
		}
		text = name
	}
	a.Name, err = ObjectName(text)
	return a, err
}

// Quoted shows a value in an error, cut short if it is long.
func Quoted(text string) string {
	if len(text) > 80 {
		return strconv.Quote(text[:80]) + "..."
	}
	return strconv.Quote(text)
}
