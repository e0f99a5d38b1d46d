package simulation

import (
	"context"
	"iter"
	"time"

	"leaderexec/internal/wiring"
	"leaderexec/lock/edit"
	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// An editorLink runs the real editor as a coroutine: each request or sleep hands control back to the world.
type editorLink struct {
	*process
	suspend func(struct{}) bool
	resume  func() (struct{}, bool)
	cancel  func()
}

// edit starts a process that makes one.
func (m *machine) edit(who, name string, patience time.Duration, change edit.Edit) *process {
	p := m.newProcess(who, []string{name})
	link := &editorLink{process: p}
	editor := edit.Editor{Link: link, Timing: m.timing, Features: wiring.Recorders, RetryFor: patience, Seed: m.random.Uint64()}
	ctx, cancel := context.WithCancel(context.Background())
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		link.suspend = suspend
		if _, err := editor.Make(ctx, name, change); ctx.Err() == nil {
			m.after(0, func() { p.deliver(func(lease.Now) { p.exit(err) }) })
		}
	})
	link.resume, link.cancel, m.editors = resume, cancel, append(m.editors, stop)
	m.after(0, link.wake)
	return p
}

func (l *editorLink) wake() { l.deliver(func(lease.Now) { l.resume() }) }

func (l *editorLink) wait() {
	if !l.suspend(struct{}{}) {
		l.cancel() // The world has ended.
	}
}

func (l *editorLink) Now() lease.Now { return l.clocks() }

func (l *editorLink) Sleep(_ context.Context, d time.Duration) {
	l.after(l.until(l.mono().Add(max(d, 0))), l.wake)
	l.wait()
}

func (l *editorLink) Send(ctx context.Context, request election.Request) (record lease.Record, err error) {
	if ctx.Err() == nil {
		l.send(request, func(_ lease.Now, answer lease.Record, failure error) {
			record, err = answer, failure
			l.resume()
		})
		l.wait()
	}
	return record, err
}
