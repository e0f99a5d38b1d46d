package notify

import (
	"cmp"
	"context"
	"fmt"
	"mime"
	"strings"
	"time"

	"leaderexec/internal/printable"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/hooks"
)

// MailLength is how much of the start of the output a mail has, in bytes. It has the end too.
const MailLength = 1 << 20

// Mail says how to mail the runs of a crontab's job.
type Mail struct {
	// Sendmail is the program's path.
	Sendmail string
	// To and From must be valid addresses. From may be empty, and so may ContentType.
	To, From, ContentType string
	// Subject names the job.
	Subject string
}

// mailer is the Destination for MAILTO.
type mailer struct {
	Mail
	lane     *lane
	reporter *Reporter
}

// AddMail mails each run that fails or has output.
func (r *Reporter) AddMail(mail Mail) {
	r.destinations = append(r.destinations, mailer{Mail: mail, lane: r.newLane("sendmail"), reporter: r})
}

func (mailer) Started(Report) {}

func (m mailer) Ended(report Report) {
	message := m.compose(report, time.Now())
	if message == "" {
		return
	}
	// As in cronie: recipients come from the header, and a lone dot is text. -odi delivers before
	// sendmail exits, which matters because whatever it leaves behind is stopped.
	args := []string{"sendmail", "-FCronDaemon", "-i", "-odi", "-oem", "-t"}
	if m.From != "" {
		args = append(args, "-f", m.From)
	}
	sendmail := hooks.Hook{Program: supervisor.Program{Path: m.Sendmail, Args: args}, Limit: DeliveryTime}
	m.lane.add(func(ctx context.Context) error { return m.reporter.run(ctx, sendmail, report.Env, message) })
}

// compose returns "" if there is nothing to say. No header has any output or arguments.
func (m Mail) compose(report Report, now time.Time) string {
	start, missing, end := report.Output.All()
	var summary, gap string
	subject := m.Subject
	if report.Failed {
		summary = report.summary()
		subject += " failed"
	}
	if missing > 0 {
		gap = fmt.Sprintf("[%d bytes are left out here, and are in the log of %s]", missing, printable.Escape(report.Holder))
	}
	body := joinParagraphs(summary, start, gap, end)
	if body == "" {
		return ""
	}

	var message strings.Builder
	for _, header := range [][2]string{
		{"From", m.From},
		{"To", m.To},
		{"Subject", mime.QEncoding.Encode("utf-8", printable.Escape(subject))},
		{"Date", now.Format(time.RFC1123Z)},
		{"MIME-Version", "1.0"},
		{"Content-Type", cmp.Or(m.ContentType, "text/plain; charset=UTF-8")},
		{"Content-Transfer-Encoding", "8bit"},
		{"Auto-Submitted", "auto-generated"},
	} {
		if name, value := header[0], header[1]; value != "" {
			message.WriteString(name + ": " + printable.Escape(value) + "\n")
		}
	}
	return message.String() + "\n" + breakLongLines(body)
}

// breakLongLines keeps to the limit of SMTP, beyond which a server may refuse the mail.
func breakLongLines(text string) string {
	const maxLineLength = 990
	var broken strings.Builder
	length := 0
	for _, r := range text {
		if r != '\n' && length >= maxLineLength {
			broken.WriteByte('\n')
			length = 0
		}
		size, _ := broken.WriteRune(r)
		length += size
		if r == '\n' {
			length = 0
		}
	}
	return broken.String()
}
