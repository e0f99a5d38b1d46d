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
)

// file is the stored form. Its names follow a Lease's.
type file struct {
	Format      int         `json:"format"`
	Version     uint64      `json:"version"`
	Holder      string      `json:"holderIdentity,omitempty"`
	Seconds     int32       `json:"leaseDurationSeconds"`
	Acquired    time.Time   `json:"acquireTime"`
	Renewed     time.Time   `json:"renewTime"`
	Transitions int32       `json:"leaseTransitions"`
	Notes       lease.Notes `json:"notes,omitempty"`
}

type original struct {
	text string
	file lease.Extensible[file]
}

func (original) StoredForm() {}

func readFile(path string) ([]byte, error) {
	// Without O_NONBLOCK, a pipe of that name would hang the open.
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
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &stored); err != nil {
		return lease.Record{}, err
	}
	f := stored.Known
	if f.Format < fileFormat || f.Version == 0 || f.Version > math.MaxInt64 {
		return lease.Record{}, errors.New(`its "format" or "version" is missing or out of range`)
	}
	return lease.Record{
		Name: name, Version: f.Version, Notes: f.Notes, Original: original{string(data), stored},
		Spec: lease.Spec{
			Holder: f.Holder, Seconds: f.Seconds, Transitions: f.Transitions,
			Acquired: lease.StampOf(f.Acquired), Renewed: lease.StampOf(f.Renewed),
		},
	}, nil
}

func encode(record lease.Record, version uint64) ([]byte, error) {
	read, _ := record.Original.(original)
	stored, spec := read.file, record.Spec
	stored.Known = file{
		Format: max(stored.Known.Format, fileFormat), Version: version, Notes: record.Notes,
		Holder: spec.Holder, Seconds: spec.Seconds, Transitions: spec.Transitions,
		Acquired: spec.Acquired.Time(), Renewed: spec.Renewed.Time(),
	}
	data, err := json.MarshalIndent(stored, "", "  ")
	return append(data, '\n'), err
}
