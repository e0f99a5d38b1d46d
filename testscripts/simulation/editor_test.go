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
	p, _ := m.editWith(edit.Editor{RetryFor: patience}, who, name, change)
	return p
}

// editWith takes the editor's time limits. The result is set before the process exits.
func (m *machine) editWith(editor edit.Editor, who, name string, change edit.Edit) (*process, *edit.Result) {
	p := m.newProcess(who, []string{name})
	link := &editorLink{process: p}
	editor.Link = link
	editor.Timing = m.timing
	editor.Features = wiring.Recorders
	editor.Seed = m.random.Uint64()
	result := new(edit.Result)
	ctx, cancel := context.WithCancel(context.Background())
	resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
		link.suspend = suspend
		var err error
		*result, err = editor.Make(ctx, name, change)
		if ctx.Err() == nil {
			m.after(0, func() { p.deliver(func(lease.Now) { p.exit(err) }) })
		}
	})
	link.resume, link.cancel, m.editors = resume, cancel, append(m.editors, stop)
	m.after(0, link.wake)
	return p, result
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
