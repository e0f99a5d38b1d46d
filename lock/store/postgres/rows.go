package postgres

import (
	"encoding/json"
	"strconv"
	"time"

	"leaderexec/lock/lease"
	"leaderexec/lock/store/postgres/trust"
)

// A row holds its values as text, with nil for NULL.
type row = [][]byte

// A tableState comes with every read, and says whether its rows can be trusted.
type tableState struct {
	trust.ServerState
	// tableCount is the number of schemas that have the table.
	tableCount int64
	// tableOID stays the same when the table moves to another schema, and changes with a restore.
	tableOID int64
	// lacksKey is set if the table has no primary key, as during a restore.
	lacksKey bool
}

const tableStateColumns = 7

// decodeRead decodes the rows of a statement built by [layout.withTableStateSQL].
func decodeRead(rows []row) (tableState, []lease.Record) {
	var records []lease.Record
	for _, values := range rows {
		leaseValues := values[tableStateColumns:]
		if leaseValues[0] != nil {
			records = append(records, decodeLease(leaseValues))
		}
	}
	return decodeTableState(rows[0]), records
}

func decodeTableState(values row) tableState {
	return tableState{
		ServerState: trust.ServerState{
			Epoch: trust.Epoch(parseInt(values[0])),
			Stamp: trust.Stamp{
				Epoch: trust.Epoch(parseInt(values[1])),
				Age:   time.Duration(parseInt(values[2])) * time.Second,
			},
			RowSecurity: parseBool(values[5]),
		},
		tableCount: parseInt(values[3]),
		tableOID:   parseInt(values[4]),
		lacksKey:   parseBool(values[6]),
	}
}

// decodeLease decodes the columns of leaseColumnsSQL.
func decodeLease(values row) lease.Record {
	r := lease.Record{
		Namespace: string(values[0]),
		Name:      string(values[1]),
		Version:   uint64(max(parseInt(values[2]), 1)), // Version 0 would mean that it is missing.
		Spec: lease.Spec{
			Holder:      string(values[3]),
			Seconds:     int32(parseInt(values[4])),
			Acquired:    lease.Stamp(parseInt(values[5])),
			Renewed:     lease.Stamp(parseInt(values[6])),
			Transitions: int32(parseInt(values[7])),
		},
	}
	_ = json.Unmarshal(values[8], &r.Annotations) // Malformed annotations read as absent.
	return r
}

// decodeWrittenVersions decodes the rows that a write returns. A Lease maps to its version if it
// was written, maps to 0 if the write must be tried again, and is absent if it was a conflict.
func decodeWrittenVersions(rows []row) map[key]uint64 {
	versions := map[key]uint64{}
	for _, values := range rows {
		at := key{Namespace: string(values[0]), Name: string(values[1])}
		versions[at] = max(versions[at], uint64(parseInt(values[2])))
	}
	return versions
}

// parseInt returns 0 for NULL.
func parseInt(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

func parseBool(text []byte) bool { return string(text) == "t" }
