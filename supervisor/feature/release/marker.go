package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"leaderexec/lock/lease"
	"leaderexec/supervisor"
)

// When a container's PID 1 gets SIGKILL, the guard dies with it, so nobody releases the Lease.
// But a pod's /dev/shm outlives its containers. So each attempt of a PID 1 keeps a marker file there,
// on which both it and its guard hold a shared lock. If a marker exists and is not locked, that PID 1
// has died, and the kernel has killed its job.
//
// A missing marker proves nothing. Neither does an equal identity, since a StatefulSet's pod can
// exist twice.
//
// A marker is named after its candidate. Its first line names the Leases. If the attempt's release
// has failed, the outcome follows as JSON.

const (
	markerDirectory = "/dev/shm"
	markerPrefix    = "leaderexec-"
	// maxOutcomeLength limits what is read after a marker's first line.
	maxOutcomeLength = 256
)

// markers manages the marker files of one job.
type markers struct {
	// prefix is a marker's path without the candidate's ID.
	prefix string
	leases []string
	// header is the first line of this job's markers.
	header string

	// current is the marker of the attempt in progress.
	current *os.File
	// kept is the marker of the last attempt whose release failed.
	kept *os.File
}

func newMarkers(directory, location string, leases []string) *markers {
	return &markers{
		prefix: filepath.Join(directory, markerPrefix),
		leases: leases,
		header: fmt.Sprintf("PID 1 %q %q\n", location, leases),
	}
}

// create makes and locks the marker for an attempt. A failure only costs a successor time.
func (m *markers) create(candidate string) (path string, err error) {
	file, err := os.OpenFile(m.prefix+candidate, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	// Lock before writing. A file without the header never counts as proof, so nobody can mistake
	// the unlocked file for that of a dead process.
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH)
	if err == nil {
		_, err = file.WriteString(m.header)
	}
	if err != nil {
		removeMarker(file)
		return "", err
	}
	m.current = file
	return file.Name(), nil
}

// attemptEnded removes the current marker, or keeps it with the outcome if the release has failed.
func (m *markers) attemptEnded(unfinished *supervisor.UnfinishedRelease) {
	marker := m.current
	m.current = nil
	if marker == nil {
		return
	}
	if unfinished == nil {
		removeMarker(marker)
		return
	}
	if m.kept != nil {
		removeMarker(m.kept)
	}
	m.kept = marker
	_, _ = marker.Write(lease.Encode(unfinished.Outcome)) // Without it, the term counts as abandoned.
}

// list returns the paths of all markers, including those of other jobs.
func (m *markers) list() []string {
	paths, _ := filepath.Glob(m.prefix + "*")
	return paths
}

// claimIfDead checks whether the file is a marker of this job whose owner is dead. If so, it returns
// the file, locked exclusively, and the release that the owner left unfinished. Otherwise it returns nil.
func (m *markers) claimIfDead(path string) (*os.File, supervisor.UnfinishedRelease) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, supervisor.UnfinishedRelease{}
	}
	outcome, isOurs := m.read(file)
	if isOurs {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	if !isOurs || err != nil {
		_ = file.Close()
		return nil, supervisor.UnfinishedRelease{}
	}
	return file, supervisor.UnfinishedRelease{
		Candidate: strings.TrimPrefix(path, m.prefix),
		Outcome:   outcome,
		Leases:    m.leases,
	}
}

// read returns the outcome in a marker, and whether the marker belongs to this job and this user.
func (m *markers) read(file *os.File) (outcome lease.Outcome, isOurs bool) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return outcome, false
	}
	// With hostIPC, other users can write to the directory too.
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
		return outcome, false
	}
	content, _ := io.ReadAll(io.LimitReader(file, int64(len(m.header)+maxOutcomeLength)))
	rest, isOurs := bytes.CutPrefix(content, []byte(m.header))
	if json.Unmarshal(rest, &outcome) != nil {
		outcome = lease.Killed // There is no outcome if the owner was killed during its attempt.
	}
	return outcome, isOurs
}

func removeMarker(marker *os.File) {
	_ = os.Remove(marker.Name())
	_ = marker.Close()
}
