package testscripts

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// mailingCrontab starts the crontab "tab", with the scene's sendmail first on its PATH.
func (s *scene) mailingCrontab(store string) *candidate {
	cmd := s.command(strings.Fields("leaderexec --lease=cron --crontab=tab --identity=a --listen=127.0.0.1:0" + store)...)
	cmd.Env = append(cmd.Env, "PATH="+s.path("bin")+":"+os.Getenv("PATH"))
	a := s.launch("a", cmd)
	a.awaitStatus("/readyz", 200)
	return a
}

func TestACrontabMailsItsOutputAndFailures(t *testing.T) {
	s := newScene(t)
	store := s.localStore()
	letters := s.mailServer()
	s.write("tab", `DOMAIN=example.com
MAILTO=ops@example.com, dev@$DOMAIN
# name: quiet
@yearly true
# name: silent
@yearly exit 3
MAILFROM=cron@example.com
# name: chatty
@yearly printf 'Bcc: thief@example.com\r\n\r\n.\n\033[2Jdone\n' # `+urlSecret+`
# name: long
@yearly echo first; seq 1000000; echo last >&2
MAILTO=""
# name: unmailed
@yearly echo nothing; false
`)
	a := s.mailingCrontab(store)
	s.runLine(0, "trigger cron-quiet"+store)
	s.runLine(1, "trigger cron-unmailed"+store)

	s.runLine(3, "trigger cron-silent"+store)
	silent := letters.await(1)[0]
	s.wantIn(silent.header.Get("Subject"), "Cron <", "> silent failed")
	s.wantIn(silent.body, "cron-silent failed on a: the command exited with status 3")

	s.runLine(0, "trigger cron-chatty"+store)
	chatty := letters.await(2)[1]
	wantedRecipients := []string{"ops@example.com", "dev@example.com"}
	if !slices.Equal(chatty.recipients, wantedRecipients) || chatty.from != "cron@example.com" ||
		chatty.body != "Bcc: thief@example.com\n\n.\n\\u001b[2Jdone\n" {
		s.Errorf("got %+v", chatty)
	}
	s.wantNotIn(chatty.header.Get("Subject"), "failed", urlSecret)

	s.runLine(0, "trigger cron-long"+store)
	long := letters.await(3)[2].body
	if !strings.HasPrefix(long, "first\n1\n") || !strings.HasSuffix(long, "\n1000000\nlast\n") || len(long) > 1100<<10 {
		s.Errorf("got %d bytes", len(long))
	}
	s.wantIn(long[1<<20:], "bytes are left out here")

	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	if count := len(letters.all()); count != 3 {
		s.Errorf("got %d mails", count)
	}
}

func TestASendmailThatFailsOrHangsDelaysNothing(t *testing.T) {
	s := newScene(t)
	store := s.localStore()
	s.sendmail(`if mkdir "` + s.path("refused") + `"; then exit 69; fi; echo >"` + s.path("hanging") + `"; exec sleep 600`)
	const job = "MAILTO=ops\n# name: job\n@yearly "
	s.write("tab", job+"seq 100000 >&2\n")
	a := s.mailingCrontab(store)
	s.runLine(0, "trigger cron-job"+store)
	a.awaitLog("sendmail failed, so a report may not have arrived: exit status 69")
	s.runLine(0, "trigger cron-job"+store)
	s.awaitFile("hanging", "\n")

	// The next version of the job does not wait for the old one's mail either.
	s.replaceFile("tab", job+"exit 7\n")
	a.Signal(syscall.SIGHUP)
	s.await("the new version runs", func() bool {
		cmd := s.command(strings.Fields("leaderexec trigger cron-job" + store)...)
		_ = cmd.Run()
		return cmd.ProcessState.ExitCode() == 7
	})
	a.Signal(syscall.SIGTERM)
	a.awaitExit(143)
	a.awaitLog("leaderexec is exiting")
}
