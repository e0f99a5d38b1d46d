package config

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"leaderexec/internal/printable"
	"leaderexec/lock/store/local"
)

// parseLine splits at spaces; leading NAME=value words are the environment.
func parseLine(line string) (*Config, error) {
	words := strings.Fields(line)
	var env Environment
	for len(words) > 0 && strings.HasPrefix(strings.ToUpper(words[0]), "LEADER") {
		env, words = append(env, words[0]), words[1:]
	}
	return Parse(append([]string{"leaderexec"}, words...), env)
}

func TestLinesThatMeanTheSame(t *testing.T) {
	for _, lines := range [][]string{
		{"x", "-- x", "LEADEREXEC_WAIT= x", "LEADEREXEC_TIMEZONE= x", "--rejoin=false x",
			"LEADEREXEC_NO_WAIT=yes --no-wait=0 x", "--renew-deadline 10 --retry-period=2S x"},
		{"--lease a,b x", "--lease A --lease=b,a x", "LEADEREXEC_LEASE=a,b x", "LEADEREXEC_LEASE=c -lease a,b x"},
		{"--stop-signal INT x", "--stop-signal sigint x", "--stop-signal 2 x"},
		{"--grace 90 x", "--grace 1m30s x", "--grace 1M30S x", "--grace 90.0 x"},
		{"--grace 60h x", "--grace 2d12h x", "--grace 2.5D x", "--grace 12h2d x"},
		{"--wait 192h x", "--wait 1w1d x", "--wait 8d x"},
		{"--linger forever x", "LEADEREXEC_LINGER=Forever x"},
		{"--stop-signal 37 x", "--stop-signal RTMIN+3 x", "--stop-signal sigrtmin+3 x", "--stop-signal SIGRTMAX-27 x"},
		{"--stop-signal 64 x", "--stop-signal RTMAX x"},
		// The sum is in stored names, so it never changes.
		{"--lease feature-x-217d2bf51f x", "--lease feature/x x", "--lease Feature/X,feature-x-217d2bf51f x"},
		{"--wait 5 x", "LEADEREXEC_NO_WAIT=true --wait 5 x"},
		{"--context c x", "LEADEREXEC_LOCAL=/d --context c x"},
		{"status a -o json -n p", "-n p status -ojson a", "-o=JSON --namespace=p status a",
			"status -np -n p --output json -- a"},
		{"--lease a --once k x", "LEADEREXEC_LEASE= LEADEREXEC_ONCE= LEADEREXEC_ONCE_PER= --lease a --once k x"},
		{"--local d x", "LEADEREXEC_LOCAL= LEADEREXEC_CONTEXT= --local d x"},
		{"--namespace test x", "-n test -- x", "-ntest x", "-n test -q=false -- x"},
		{"--lease a --namespace test --hold 1h", "--lease a -n test --hold 1h"},
		// A Service named leaderexec puts these in every pod.
		{"x", "LEADEREXEC_SERVICE_HOST=10.0.0.1 LEADEREXEC_SERVICE_PORT=80 " +
			"LEADEREXEC_SERVICE_PORT_HTTP=80 LEADEREXEC_PORT=tcp://10.0.0.1:80 " +
			"LEADEREXEC_PORT_80_TCP_ADDR=10.0.0.1 LEADEREXEC_VERSION=1 LEADEREXEC_IMAGE=i LEADER_LEASE=a x"},
		{"rbac --lease a", "rbac --lease a --revision=$(REVISION)"},
		{"--listen 8080 x", "--listen :8080 x"},
		{"--health-url http://[fd00::7]:80/a:1 x", "--health-url http://fd00::7:80/a:1 x"},
		{"--health-url tcp://[fd00:1:2:3:4:5:6:7]:5432 x", "--health-url tcp://fd00:1:2:3:4:5:6:7:5432 x"},
		{"--listen 80 --ride-out 5m --advertise fd00::7 x", "--listen 80 --ride-out 300 --advertise [FD00::7] x"},
		{"--listen 80 --ride-out 1 --advertise host-1:81 x",
			"LEADEREXEC_ADVERTISE=Host-1:81 --listen 80 --ride-out 1 x"},
		{"x", "LEADEREXEC_RIDE_OUT=5m --ride-out 0 x"},
	} {
		var first Config
		for i, line := range lines {
			call, err := parseLine(line)
			call.given, call.Rejoin, call.Command = nil, call.Rejoin && call.Command.Name == Run, nil
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			if i == 0 {
				first = *call
			} else if !reflect.DeepEqual(*call, first) {
				t.Errorf("%s:\n%+v\nbut %s:\n%+v", line, *call, lines[0], first)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	for line, want := range map[string]string{
		"--lease a --once k --once-per 1h x":              "--once and --once-per contradict",
		"LEADEREXEC_SLOTS=2 --priority 1 x":               "LEADEREXEC_SLOTS and --priority contradict",
		"--lease a,b --slots 2 x":                         "--slots works with one Lease",
		"--lease a,b --once k x":                          "--once works with one Lease",
		"--local d --events x":                            "--local and --events contradict",
		"-q --log-level debug x":                          "--quiet and --log-level contradict",
		"--schedule day x":                                "name it with --lease",
		"--hold 1h x":                                     "name it with --lease",
		"--lease a --hold 367d x":                         "at most 366d",
		"--lease a --hold 0 x":                            "too short",
		"--lease a,b --hold 1h x":                         "--hold works with one Lease",
		"--lease a --resume x":                            "give that with --identity",
		"--lease a --hold 1h --identity $(ID) x":          "unexpanded variable",
		"--lease a --hold 1h --slots 2 x":                 "--slots and --hold contradict",
		"--supersede --rejoin x":                          "--supersede and --rejoin contradict",
		"--lease a --supersede":                           "no command to run",
		"--revision= x":                                   "--revision is empty",
		"LEADEREXEC_REVISION= x":                          "LEADEREXEC_REVISION is empty",
		"--revision $(HASH) x":                            "unexpanded variable",
		"--revision r --priority 1 x":                     "--revision and --priority contradict",
		"--revision r --lease a,b x":                      "--revision works with one Lease",
		"--prove-after 1 x":                               "add --revision",
		"--rerun-if never x":                              "add --once",
		"--preempt-after 1 x":                             "add --priority",
		"--lease-duration 1 x":                            "give 2 or more",
		"--ride-out 13h x":                                "up to 12h",
		"--listen 80 --advertise a x":                     "both --listen and --ride-out",
		"--advertise http://a:80 x":                       "not an address that others can call",
		"--advertise 0.0.0.0 x":                           "not an address that others can call",
		"--advertise $(POD_IP) x":                         "not an address that others can call",
		"--advertise a:0 x":                               "not an address that others can call",
		"--advertise 9090 x":                              "not an address that others can call",
		"--lease a, x":                                    "remove the extra comma",
		"--slots 65 x":                                    "from 1 to 64",
		"--busy-exit-code 256 x":                          "from 0 to 255",
		"--grace -1 x":                                    "not a duration",
		"--grace 1y x":                                    "2d12h",
		"--grace 20000w x":                                "up to 290 years",
		"--grace " + strings.Repeat("1w", 1<<19) + " x":   "not a duration",
		"--linger never x":                                `or as "forever"`,
		"--stop-signal RTMIN+31 x":                        "not a signal",
		"--lease a_$(B) x":                                "not a valid name",
		"--lease _" + long + " x":                         "not a valid name",
		"--local postgres://u:secret@db/app x":            "is an address, not a directory",
		"--local nfs:/locks x":                            "is an address, not a directory",
		"--local redis:6379 x":                            "is an address, not a directory",
		"LEADEREXEC_LOCAL=false x":                        "is not a directory",
		"--local /locks/<nil> x":                          "missing value",
		"--lease a --once None x":                         "missing value",
		"--local ~/locks x":                               "give the full path",
		"--local $HOME/locks x":                           "give the full path",
		"--stop-signal NOPE x":                            "not a signal",
		`--on-started ["notify","secret" x`:               "starts like a JSON array",
		`--on-stopped ['notify','secret'] x`:              "starts like a JSON array",
		"--on-stopping http://u:secret@ x":                "not an HTTP address",
		"--ready-url tcp://localhost x":                   "tcp://localhost:5432",
		"--lease a --hold 1M x":                           "minutes or months",
		"--lease a --once-per 3M x":                       "minutes or months",
		"--linger 1M2d x":                                 "minutes or months",
		"-c secret":                                       "name it with --lease",
		"--lease a -c echo secret":                        "the whole line in quotes",
		"LEADEREXEC_LEASE= x":                             "LEADEREXEC_LEASE is empty",
		"LEADEREXEC_ONCE= --lease a x":                    "LEADEREXEC_ONCE is empty",
		"LEADEREXEC_LOCAL= x":                             "LEADEREXEC_LOCAL is empty",
		"LEADEREXEC_NAMESPACE= status":                    "LEADEREXEC_NAMESPACE is empty",
		"LEADEREXEC_SLOTS= x":                             "LEADEREXEC_SLOTS is empty",
		"LEADEREXEC_TIMEZONE= --lease a --once-per day x": "LEADEREXEC_TIMEZONE is empty",
		`LEADEREXEC_LOCAL="locks" x`:                      "has quotes",
		`LEADEREXEC_ONCE='v9' --lease a x`:                "has quotes",
		`--lease a --once="v9" x`:                         "has quotes",
		"LEADEREXEC_LAESE=x -q x":                         "did you mean LEADEREXEC_LEASE?",
		"LEADEREXEC_LEASE_NAME=x x":                       "did you mean LEADEREXEC_LEASE?",
		"leaderexec_once=x x":                             "did you mean LEADEREXEC_ONCE?",
		"LEADER_EXEC_NAMESAPCE=x x":                       "did you mean LEADEREXEC_NAMESPACE?",
		"--local d --lease a -nowait -- x":                "did you mean --no-wait?",
		"--local d --lease a -nonblock -- x":              "did you mean --no-wait?",
		"--local d --lease a -n nice x":                   "write --no-wait",
		"--local d --lease a -n sh -c x":                  "write --no-wait",
		"--local d --lease a -n true":                     "write --no-wait",
		"--local d --lease a -nx -- x":                    "did you mean --no-wait?",
		"LEADEREXEC_ONCE_KEY=v1 --lease a x":              "did you mean LEADEREXEC_ONCE?",
		"LEADEREXEC_LOCAL_DIR=/d x":                       "did you mean LEADEREXEC_LOCAL?",
		"--once":                                          "--once needs a value",
		"--no-wait true -- x":                             "as in --no-wait=true",
		"--on-failure a --on-failure b x":                 "takes one destination",
		"--lease a -c x -c y":                             "given twice",
		"-qn a x":                                         "write -q -n",
		"--timeout 5 x":                                   "did you mean --wait?",
		"-w 5 x":                                          "did you mean --wait?",
		"--on-started [] x":                               "names no program",
		"--label-pod a=b,c=d x":                           "not a Kubernetes label",
		"--health-url http://u:secret@:80 x":              "not an HTTP address",
		"--lease --no-wait x":                             "--lease needs a value",
		"--lease a --once " + long + " x":                 "shorten it to 128 bytes",
		"--message " + long + " x":                        "shorten it to 256 bytes",
		"--lease " + long + " x":                          "not a valid name",
		"--identity a\x1b[2J x":                           "control characters",
		"status a b":                                      "wrong number of arguments",
		"--lease a --once ${TAG} x":                       "unexpanded",
		"--fair x":                                        `unknown flag "--fair"; see`,
		"status --rejoin":                                 "--rejoin is for running a command",
		"-o json x":                                       "unknown flag",
	} {
		if _, err := parseLine(line); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%.80s: got %.300v, want %q", line, err, want)
		}
	}
}

func TestALabelWithAVariableStillShapesTheRole(t *testing.T) {
	if c, err := parseLine("rbac --lease a --label-pod role=$(ROLE)"); err != nil || c.PodLabel.Key == "" {
		t.Errorf("got %+v, %v", c.PodLabel, err)
	}
}

func TestBadSchedules(t *testing.T) {
	for flags, want := range map[string]string{
		"--schedule=0 30 2 * * *":                     "has a sixth field, but there is none for seconds",
		"--schedule=30 2 * * * 2027":                  "has a sixth field",
		"--schedule=30 2 * * * backup --token secret": "has a command after the day of the week",
		"--schedule=@daily backup secret":             "has more after @daily",
		"--schedule=30 2 * *":                         "none for the day of the week",
		"--schedule=60 2 * * *":                       `"60" for the minute; that field takes 0 to 59`,
		"--schedule=1M":                               "minutes or months",
		"--schedule=30 2 * * 1, 3":                    "a space after a comma",
		"--schedule=*/90 * * * *":                     `"*/90" for the minute`,
		"--schedule=1,,2 * * * *":                     "for the minute",
		"--once-per=0 24 * * *":                       `--once-per has "24" for the hour; that field takes 0 to 23`,
		"--schedule=0 0 0 * *":                        "for the day of the month",
		"--schedule=0 0 1W * *":                       "for the day of the month",
		"--schedule=0 0 1 13 *":                       "for the month",
		"--schedule=0 0 * * 8":                        "for the day of the week",
		"--schedule=0 0 30 FEB *":                     `never runs: the month "feb" has no day of the month "30"`,
		"--schedule=@reboot":                          "choose from @hourly",
		"--schedule=@every 5m":                        "give just the duration",
		"--schedule=CRON_TZ=UTC 0 0 * * *":            "give that with --timezone",
		"--schedule='0 0 * * *'":                      "has quotes",
		"--schedule=2mo":                              "neither a calendar nor a duration",
		"--schedule=0.5":                              "whole seconds",
		"--schedule= ":                                "is empty",
		"--schedule=" + strings.Repeat("1,", 1<<20):   "longer than 512 bytes",
		"--schedule=day|--timezone=cest":              `"CEST" is an abbreviation`,
		"--schedule=day|--timezone=EST":               "like Europe/Berlin",
		"--schedule=day|--timezone=Europe/Berln":      "not a known time zone",
		"--schedule=day|--timezone=../../etc/passwd":  "not a known time zone",
		"--schedule=24h|--timezone=UTC":               "does nothing for a duration",
		"--timezone=UTC":                              "add --schedule or --once-per",
		"--once-per=day|--catch-up=1h":                "or use --schedule instead",
		"--schedule=day|--once-per=day":               "--schedule and --once-per contradict",
		"--schedule=day|--no-wait":                    "--schedule and --no-wait contradict",
		"--schedule=day|--lease=b":                    "--schedule works with one Lease",
	} {
		_, err := Parse(append(strings.Split("leaderexec|"+flags, "|"), "--lease=a", "x"), nil)
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 300 ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("%.80s: got %.300v, want %q", flags, err, want)
		}
	}
}

func seeded(t *testing.T, property func(*rapid.T)) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

func TestTheCommandIsPassedByteForByte(t *testing.T) {
	word := rapid.OneOf(rapid.SampledFrom([]string{"--", "status", "help", "--help", "-q", "--lease", ""}),
		rapid.Map(rapid.SliceOf(rapid.ByteMin(1)), func(b []byte) string { return string(b) }))
	seeded(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 6).Draw(t, "words")
		for _, args := range [][2][]string{{{"--lease", "a", "--"}, words},
			{{"-q"}, append([]string{"cmd"}, words...)}} {
			call, err := Parse(slices.Concat([]string{"leaderexec"}, args[0], args[1]), nil)
			if err != nil || call.Command.Name != Run || !slices.Equal(call.Words, args[1]) || call.Help {
				t.Fatalf("%q gave %q, %v", args, call.Words, err)
			}
		}
	})
}

func TestADefaultNameIsValidOrRefused(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		command := rapid.StringMatching(`[aZ0._/ é-]{0,8}x{0,300}[aZ._-]{0,4}`).Draw(t, "command")
		if name, err := defaultLeaseName(command); err == nil {
			if valid, err := ObjectName(name + "-63"); err != nil || valid != name+"-63" {
				t.Fatalf("%q gave %q: %v", command, name, err)
			}
		}
	})
}

func TestTwoNamesNeverShareALease(t *testing.T) {
	name := rapid.StringMatching(`[_/:@][aZ0._/:@ -]{0,4}(x{235})?[aZ._/-]{0,3}`)
	seeded(t, func(t *rapid.T) {
		given, made := rapid.SliceOfN(name, 50, 50).Draw(t, "names"), map[string]string{}
		for _, text := range given {
			lease, err := LeaseName(text)
			if again, _ := LeaseName(lease); err != nil || again != lease || len(lease+"-63") > local.MaxNameLength {
				t.Fatalf("%q gave %q, and that %q: %v", text, lease, again, err)
			}
			if other, taken := made[lease]; taken && other != normalized(text) {
				t.Fatalf("%q and %q share %q", text, other, lease)
			}
			made[lease] = normalized(text)
		}
	})
}

func TestGenericNames(t *testing.T) {
	for name, want := range map[string]bool{"python3.12": true, "docker-entrypoint.sh": true, "bash": true,
		"backup.sh": false, "postgres": false} {
		if IsGenericLeaseName(name) != want {
			t.Errorf("generic(%q) is not %v", name, want)
		}
	}
}

func TestHookWords(t *testing.T) {
	for text, want := range map[string]string{
		` ["a b", "$c"]` + "\r\n": `["a b" "$c"]`,
		`[ -e ready ]`:            `["sh" "-c" "[ -e ready ]"]`,
		"one\r\ntwo\r\n":          `["sh" "-c" "one\ntwo"]`,
		`[ "$A" = b ] && [[ c ]]`: `["sh" "-c" "[ \"$A\" = b ] && [[ c ]]"]`,
		`[[ -e ready ]]`:          `["sh" "-c" "[[ -e ready ]]"]`,
		`null`:                    `["sh" "-c" "null"]`,
	} {
		if h, err := parseHook(text); err != nil || fmt.Sprintf("%q", h.Words) != want {
			t.Errorf("%q gave %q, %v", text, h.Words, err)
		}
	}
}

func TestPrintable(t *testing.T) {
	got := printable.Escape("é\x1b[2J\n\u009b\u202e\u2028\xff")
	if got != `é\u001b[2J\u000a\u009b\u202e\u2028`+"\ufffd" {
		t.Errorf("got %q", got)
	}
}
