package trust

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"leaderexec/internal/clock"
	"leaderexec/lock/lease"
)

// A Link carries a Client's requests to the database. It must pass each result to the process's
// [Memory] before it returns, and also when the caller has stopped waiting.
type Link interface {
	Now() clock.Instant
	Read(ctx context.Context, at Key) (Row, error)
	// Write returns the row's new version, or [lease.ErrConflict].
	Write(ctx context.Context, w Write) (version uint64, err error)
	// Stamp stores a Stamp, and does not wait for the reply.
	Stamp(Stamp)
}

// A Key identifies a Lease's row.
type Key struct{ Namespace, Name string }

// A Row is the result of a read.
type Row struct {
	// Record has Version 0 if there is no such row.
	Record lease.Record
	// InDoubt is what [Memory.InDoubt] returned when the result arrived.
	InDoubt bool
	// Epoch is that of the server that answered.
	Epoch Epoch
}

// A Write is a compare-and-swap of one row, which must still have the Record's version.
type Write struct {
	Kind   WriteKind
	Key    Key
	Record lease.Record
	// Epoch is the epoch in which the write was decided. The server must still be in it.
	Epoch Epoch
}

// A WriteKind says what a Write does to its row.
type WriteKind uint8

// The kinds of Write.
const (
	// Swap updates the row, or inserts it if the Record's version is 0.
	Swap WriteKind = iota
	// Confirm writes the row again unchanged, and keeps its version.
	Confirm
	Delete
)

// A Client reads and writes Leases for one candidate. Its methods may be called concurrently.
type Client struct {
	link   Link
	memory *Memory

	mu sync.Mutex
	// lostTerm is the longest duration that the Client knows of: its candidate's own, or one stated
	// by any Lease that it has read. That covers a Lease's slots, since a candidate reads every Lease
	// whose term would exclude its own. It is only an estimate of a lost term's duration, because
	// the write that stated that is lost too.
	lostTerm time.Duration
	holding  holding
}

// NewClient returns a Client for a candidate whose terms state at most the given duration.
func NewClient(link Link, memory *Memory, duration time.Duration) *Client {
	return &Client{link: link, memory: memory, lostTerm: duration, holding: holding{rows: map[Key]bool{}}}
}

// Get is [lease.Store.Get].
func (c *Client) Get(ctx context.Context, at Key) (lease.Record, error) {
	r, err := c.readConfirmed(ctx, at)
	for errors.Is(err, lease.ErrConflict) { // The row changed before it could be confirmed.
		r, err = c.readConfirmed(ctx, at)
	}
	if err != nil {
		return lease.Record{}, err
	}
	c.raiseLostTerm(StatedDuration(r))
	return AsRead(r), nil
}

// readConfirmed reads a row, but never returns a write of this process that a failover could still
// lose, because the election treats seeing its own write as an acknowledgement. If the row may hold
// such a write, it is first written again unchanged: an acknowledged commit covers all earlier ones.
func (c *Client) readConfirmed(ctx context.Context, at Key) (lease.Record, error) {
	row, err := c.link.Read(ctx, at)
	if err != nil {
		return lease.Record{}, err
	}
	if row.InDoubt {
		_, err = c.write(ctx, Write{Kind: Confirm, Key: at, Record: row.Record, Epoch: row.Epoch})
		return row.Record, err
	}
	return row.Record, c.checkRead(at, row.Epoch)
}

func (c *Client) checkRead(at Key, readIn Epoch) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.holding.checkRead(c.link.Now(), at, readIn, c.lostTerm); err != nil {
		return fmt.Errorf("cannot read Lease %q: %w", at.Name, err)
	}
	return nil
}

func (c *Client) write(ctx context.Context, w Write) (version uint64, err error) {
	version, err = c.link.Write(ctx, w)
	if err != nil {
		return 0, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holding.observeCommit(c.link.Now(), w)
	return version, nil
}

// Swap is [lease.Store.Swap]. It refuses to begin a term before [Client.TrustedFrom].
func (c *Client) Swap(ctx context.Context, at Key, next lease.Record) (lease.Record, error) {
	if err := c.ensureEpochKnown(ctx, at); err != nil {
		return lease.Record{}, err
	}
	// The wait and the write use one snapshot. If another failover comes in between, the server
	// then refuses the write for having the wrong epoch.
	known := c.memory.snapshot()
	wait := known.trustedFrom(c.lostTermDuration()).Sub(c.link.Now())
	if wait > 0 && beginsTerm(next) {
		return lease.Record{}, fmt.Errorf(
			"the database has failed over and may have lost a term, so Lease %q is free only in %v",
			at.Name, wait.Round(time.Second))
	}
	version, err := c.write(ctx, Write{Kind: Swap, Key: at, Record: next, Epoch: known.epoch})
	if err != nil {
		return lease.Record{}, err
	}
	c.stampIfDue()

	stored := lease.Editable(next)
	stored.Version = version
	return AsRead(stored), nil
}

// Delete is [lease.Store.Delete].
func (c *Client) Delete(ctx context.Context, at Key, r lease.Record) error {
	if err := c.ensureEpochKnown(ctx, at); err != nil {
		return err
	}
	_, err := c.link.Write(ctx, Write{Kind: Delete, Key: at, Record: r, Epoch: c.memory.Epoch()})
	return err
}

// ensureEpochKnown reads a Lease if this process has not read anything yet. Every write must state
// the server's epoch, and only reads report it.
func (c *Client) ensureEpochKnown(ctx context.Context, at Key) error {
	if c.memory.Epoch() != NoEpoch {
		return nil
	}
	_, err := c.Get(ctx, at)
	return err
}

// TrustedFrom returns the instant from which a term may begin. It does not block.
func (c *Client) TrustedFrom() clock.Instant { return c.memory.TrustedFrom(c.lostTermDuration()) }

// stampIfDue stores the epoch's age, which only shortens the wait of later processes.
func (c *Client) stampIfDue() {
	next, due := c.memory.takeDueStamp(c.link.Now(), c.lostTermDuration())
	if due {
		c.link.Stamp(next)
	}
}

func (c *Client) lostTermDuration() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lostTerm
}

func (c *Client) raiseLostTerm(stated time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lostTerm = max(c.lostTerm, stated)
}
