package local

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"syscall"
	"time"

	"leaderexec/lock/lease"
)

const (
	fileFormat  = 1
	maxFileSize = 1 << 20
	// byteOrderMark is what some Windows editors put at the start of a file.
	byteOrderMark = "\ufeff"
)

// file is the stored form of a Lease. Its keys follow those of a Kubernetes Lease.
type file struct {
	Format      int               `json:"format"`
	Version     uint64            `json:"version"`
	Holder      string            `json:"holderIdentity,omitempty"`
	Seconds     int32             `json:"leaseDurationSeconds"`
	Acquired    time.Time         `json:"acquireTime"`
	Renewed     time.Time         `json:"renewTime"`
	Transitions int32             `json:"leaseTransitions"`
	Annotations lease.Annotations `json:"notes,omitempty"`
}

// original is the file from which a Record was read.
type original struct {
	// text lets a write detect an edit by hand.
	text string
	// file lets a write preserve keys that this version does not know.
	file lease.Extensible[file]
}

// StoredForm implements [lease.Original].
func (original) StoredForm() {}

// originalOf returns the zero value for a Record that was not read from a file.
func originalOf(r lease.Record) original {
	read, _ := r.Original.(original)
	return read
}

// readFile reads up to one byte more than maxFileSize, so that decode can tell if it is too large.
func readFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would hang.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

func decode(name string, data []byte) (lease.Record, error) {
	if len(data) > maxFileSize {
		return lease.Record{}, errors.New("it is larger than 1 MiB")
	}
	var stored lease.Extensible[file]
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &stored); err != nil {
		return lease.Record{}, err
	}
	f := stored.Known
	if f.Format < fileFormat || f.Version == 0 || f.Version > math.MaxInt64 {
		return lease.Record{}, errors.New(`its "format" or "version" is missing or out of range`)
	}
	return lease.Record{
		Name:        name,
		Version:     f.Version,
		Annotations: f.Annotations,
		Original:    original{text: string(data), file: stored},
		Spec: lease.Spec{
			Holder:      f.Holder,
			Seconds:     f.Seconds,
			Acquired:    lease.StampOf(f.Acquired),
			Renewed:     lease.StampOf(f.Renewed),
			Transitions: f.Transitions,
		},
	}, nil
}

func encode(record lease.Record, version uint64) ([]byte, error) {
	stored := originalOf(record).file
	stored.Known = file{
		Format:      max(stored.Known.Format, fileFormat),
		Version:     version,
		Holder:      record.Spec.Holder,
		Seconds:     record.Spec.Seconds,
		Acquired:    record.Spec.Acquired.Time(),
		Renewed:     record.Spec.Renewed.Time(),
		Transitions: record.Spec.Transitions,
		Annotations: record.Annotations,
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	return append(data, '\n'), err
}
