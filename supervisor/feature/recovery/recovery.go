// Package recovery lets a container that was killed release its Lease when it restarts.
package recovery

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
	"leaderexec/supervisor"
	"leaderexec/supervisor/feature/unreleased"
	"leaderexec/supervisor/guard/protocol"
)

// SIGKILL to PID 1 takes the guard too, so nobody releases. But a pod's /dev/shm
// outlives its containers. Each try of a PID 1 keeps a file there, which it and its
// guard lock. Once neither does, that PID 1 has died, and the kernel has killed its job.
// A missing file proves nothing, and nor do equal names: a StatefulSet's pod can exist twice.

const tracePrefix = "/dev/shm/leaderexec-"

// A File lets a container that restarts release what its predecessor held. Only
// PID 1 may use one, and it looks only as it starts: a dying PID 1 closes its
// files just before its namespace is killed.
type File struct {
	// Place names the store and namespace.
	Place string
	// file is the present try's, and kept that of the last try that could not release.
	file, kept *os.File
}

func (tr *File) text(p *supervisor.Plan) string {
	return fmt.Sprintf("PID 1 %q %q\n", tr.Place, p.Election.Elector.Names())
}

// leave returns nil if no file can be made, which only costs a successor time.
func (tr *File) leave(p *supervisor.Plan, candidate string) *os.File {
	file, err := os.OpenFile(tracePrefix+candidate, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		// Write the text only once the file is locked: an empty file is never taken as proof.
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH)
		if err == nil {
			_, err = file.WriteString(tr.text(p))
		}
		if err == nil {
			return file
		}
		erase(file)
	}
	p.Log.Info().Msgf("if this container is killed, its Lease will have to expire: %v", err)
	return nil
}

func erase(trace *os.File) {
	if trace != nil {
		_ = os.Remove(trace.Name())
		_ = trace.Close()
	}
}

// maxOutcomeLength bounds what follows a file's first line.
const maxOutcomeLength = 256

// dead returns the file, locked, if it is proof that its owner is dead, and how that one's term ended.
func (tr *File) dead(p *supervisor.Plan, path string) (*os.File, lease.Outcome) {
	outcome := lease.Abandoned
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, outcome
	}
	want := tr.text(p)
	// With hostIPC, other users can write there too.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
		text, _ := io.ReadAll(io.LimitReader(file, int64(len(want)+maxOutcomeLength)))
		if rest, ours := bytes.CutPrefix(text, []byte(want)); ours && syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = json.Unmarshal(rest, &outcome)
			return file, outcome
		}
	}
	_ = file.Close()
	return nil, outcome
}

// EachTry leaves a file for each try. It must be inside any Attempt that repeats.
func (tr *File) EachTry(attempt supervisor.Attempt, plan *supervisor.Plan) supervisor.Attempt {
	plan.PrepareGuard = append(plan.PrepareGuard, func(candidate string, setup *protocol.Setup) {
		tr.file = tr.leave(plan, candidate)
		if tr.file != nil {
			setup.SharedLock = tr.file.Name()
		}
	})
	return func(first ...election.Feature) supervisor.Result {
		result := attempt(first...)
		switch {
		case result.MustExit(): // While the job lives, the file must stay locked until this process exits.
		case result.Unreleased != nil && tr.file != nil:
			erase(tr.kept)
			tr.kept = tr.file
			_, _ = tr.kept.Write(lease.Encode(result.Outcome()))
		default:
			erase(tr.file)
		}
		return result
	}
}

// Recover first releases for each predecessor whose file shows that it is dead.
func (tr *File) Recover(attempt supervisor.Attempt, plan *supervisor.Plan) supervisor.Attempt {
	return func(first ...election.Feature) supervisor.Result {
		paths, _ := filepath.Glob(tracePrefix + "*")
		for _, path := range paths {
			proof, outcome := tr.dead(plan, path)
			if proof == nil {
				continue
			}
			plan.Log.Info().Msg("this container has restarted; releasing what it held before")
			left := supervisor.Leftover{Candidate: strings.TrimPrefix(path, tracePrefix), Outcome: outcome, Leases: plan.Election.Elector.Names()}
			for _, name := range left.Leases {
				_, err := plan.Edit(name, 0, unreleased.Release(left))
				if stopped := supervisor.ResultOf(err); stopped.DismissedBy != 0 {
					return stopped
				}
				if err != nil {
					plan.Log.Warn().Msgf("Lease %q is not released yet: %v", name, err)
					plan.LeftHeld(left)
					break
				}
			}
			erase(proof)
		}
		return attempt(first...)
	}
}
