package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"leaderexec/internal/crontab"
	"leaderexec/supervisor/feature/notify"
)

// This file has the settings for reporting a job's results.

// Reports reports whether the job's results are sent anywhere.
func (j *Job) Reports() bool { return j.OnFailure.IsSet() || j.Ping != "" || j.SendsMail() }

// CapturesOutput reports whether a flag needs the job's output.
func (j *Job) CapturesOutput() bool { return j.OnFailure.IsSet() || j.KeepOutput }

// SendsMail reports whether the job is a crontab's, and has a MAILTO that works.
func (j *Job) SendsMail() bool { return j.Cron != nil && j.Cron.Mail.To != "" }

// mistypedAddress matches a URL in quotes, one with another scheme or with none, and a mail address.
var mistypedAddress = lazyRegexp(`^(["']?\w+://|mailto:|[\w.-]+:\d+/|[\w.+-]+@[\w.-]+$)`)

// parseOnFailure refuses what would fail only when it is needed, and then have the shell print a URL's secret.
func parseOnFailure(text string) (Hook, error) {
	if !isHTTP(text) && mistypedAddress().MatchString(strings.TrimSpace(text)) {
		return Hook{}, errors.New("looks like an address, but is not an HTTP URL; " +
			"write it like https://ntfy.example/alerts, with no quotes, or give a command such as: mail ops@example.com")
	}
	return parseHook(text)
}

// leasePlaceholder stands for the Lease's name in --ping.
var leasePlaceholder = lazyRegexp(`(?i)\{lease\}|%7Blease%7D`)

// parsePing checks the text of --ping, and returns it.
func parsePing(text string) (string, error) {
	_, err := pingURL(text, "lease")
	return text, err
}

// PingURL returns --ping for this job's Leases, whose names need no escaping.
func (j *Job) PingURL() (*url.URL, error) {
	address, err := pingURL(j.Ping, strings.Join(j.Leases, ","))
	if err != nil {
		return nil, optionError{source: j.given["ping"], problem: err}
	}
	return address, nil
}

// pingURL's errors quote nothing, because the URL is a secret.
func pingURL(text, leaseName string) (*url.URL, error) {
	text = leasePlaceholder().ReplaceAllLiteralString(text, leaseName)
	address, err := parseCheckURL(text)
	switch {
	case !isHTTP(text) || err != nil:
		return nil, errors.New("is not an HTTP address, or has a space or a variable that no shell has expanded; " +
			"write it like https://hc-ping.com/KEY/{lease}")
	case strings.ContainsAny(address.Path, "{}"):
		return nil, errors.New("has braces in its path, but the only placeholder is {lease}")
	}
	return address, nil
}

// mailFor returns the mail settings that a line's variables ask for. They are zero without a MAILTO.
func mailFor(line crontab.Job) (notify.Mail, error) {
	variables := map[string]crontab.Variable{}
	for _, variable := range line.Variables {
		variables[variable.Name] = variable
	}
	// As in cronie, these two may refer to other variables.
	expand := func(name string) string {
		return strings.TrimSpace(os.Expand(variables[name].Value, func(other string) string {
			if variable, found := variables[other]; found {
				return variable.Value
			}
			return os.Getenv(other)
		}))
	}
	refuse := func(name, problem string) (notify.Mail, error) {
		return notify.Mail{}, fmt.Errorf("line %d: sets %s, but no mail is sent: %s", variables[name].Line, name, problem)
	}

	if strings.TrimSpace(variables["MAILTO"].Value) == "" {
		return notify.Mail{}, nil
	}
	recipients := strings.FieldsFunc(expand("MAILTO"), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	if len(recipients) == 0 || !areMailAddresses(recipients...) {
		return refuse("MAILTO", "write plain addresses with commas between them, like root,ops@example.com")
	}
	from := expand("MAILFROM")
	if from != "" && !areMailAddresses(from) {
		return refuse("MAILFROM", "write one plain address, like cron@example.com")
	}
	sendmail, found := findSendmail()
	if !found {
		return refuse("MAILTO", "there is no sendmail on PATH or in /usr/sbin; "+
			"install one, such as msmtp, or use LEADEREXEC_ON_FAILURE or LEADEREXEC_PING instead")
	}
	to := strings.Join(recipients, ", ")
	return notify.Mail{Sendmail: sendmail, To: to, From: from, ContentType: variables["CONTENT_TYPE"].Value}, nil
}

// mailAddress matches a user's name or an address. Like cronie, it allows no option, file or program.
var mailAddress = lazyRegexp(`^\w[-\w@!%.+=']*$`)

func areMailAddresses(addresses ...string) bool {
	for _, address := range addresses {
		if !mailAddress().MatchString(address) {
			return false
		}
	}
	return true
}

func findSendmail() (path string, found bool) {
	for _, name := range []string{"sendmail", "/usr/sbin/sendmail"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}
