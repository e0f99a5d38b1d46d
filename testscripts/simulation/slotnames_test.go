package simulation

import (
	"slices"
	"time"

	"leaderexec/lock/edit"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/policy"
)

// runOnSlotName starts a plain run on the name of a slot of "s". If the real check refuses that,
// the user does as the error says.
func (w *world) runOnSlotName(name string) *process {
	limit := oneOf(w, 0, w.timing.Retry)
	m := w.anyMachine()
	g := m.newProgram(m.wire("--lease="+name+" --wait="+limit.String(), "impatient", m.clocks().Wall))
	editor := &poolReader{program: g}
	g.configure = func(p *process) {
		p.limitedTo(limit)
		p.term.job = func() behaviour { return behaviour{runs: time.Millisecond} }
		w.unrelated[p.id] = editor.foundUndeclared
	}
	g.launch(func() {
		err := policy.RefuseSlotNames(editor, []string{name}, limit)
		if err == nil {
			g.Attempt()
		} else if supervisor.StoppedBy(err) == 0 {
			w.impatient("s", " --slots=1")
		}
	})
	return g.current
}

// A poolReader notes whether the check found the name to be no slot yet. Such a run is unrelated to the pool.
type poolReader struct {
	*program
	foundUndeclared bool
}

func (r *poolReader) Edit(name string, timeout time.Duration, change edit.Edit) (edit.Result, error) {
	result, err := r.program.Edit(name, timeout, change)
	r.foundUndeclared = !declaresSlot(result.Record, r.features.Requirement.Names()[0])
	return result, err
}

func declaresSlot(pool lease.Record, name string) bool {
	return slices.Contains(lease.SlotNames(pool.Name, pool.SlotCount()), name)
}
