package postgres

import (
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var errSilent = errors.New("no answer")

// A dialPass is one pass over a database's addresses. pgconn chooses the order and calls dial for
// each. The dialPass leaves some out, gives up on silent ones, and records what happened.
//
// It needs a mutex because of its timers, and because pgconn keeps the dial function, and calls it
// on another goroutine to cancel a statement.
type dialPass struct {
	netDialer *net.Dialer
	// silenceTimeout is how long an address may stay silent if there are alternatives.
	silenceTimeout time.Duration
	// onProgress is called once aborting the pass would waste progress: a server has answered, or
	// there are other addresses to move on to.
	onProgress func()

	mu sync.Mutex
	// hasAlternatives is set if there is more than one address.
	hasAlternatives bool
	// excluded is the set of addresses not to dial.
	excluded map[string]bool
	// skipped is set once an address has been passed over as excluded or read-only.
	skipped bool
	// silent is the set of addresses that did not answer within silenceTimeout.
	silent map[string]bool
	// dialled is the set of addresses that have been tried.
	dialled map[string]bool
	// latest is the address of the last call to dial.
	latest string
}

// remainder returns a new pass over the addresses that p has not dialled.
func (p *dialPass) remainder() *dialPass {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &dialPass{
		netDialer:       p.netDialer,
		silenceTimeout:  p.silenceTimeout,
		onProgress:      p.onProgress,
		hasAlternatives: p.hasAlternatives,
		excluded:        maps.Clone(p.dialled),
		silent:          map[string]bool{},
		dialled:         maps.Clone(p.dialled),
	}
}

// finish returns the addresses that are suspect after this pass: those still excluded, and those
// that were silent. It also clears the exclusions, which must not apply to later cancellations.
func (p *dialPass) finish() (suspects map[string]bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	suspects = map[string]bool{}
	maps.Copy(suspects, p.excluded)
	maps.Copy(suspects, p.silent)
	p.excluded = nil
	return suspects
}

func (p *dialPass) clearExclusions() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.excluded = nil
}

func (p *dialPass) hasSkipped() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.skipped
}

func (p *dialPass) latestAddress() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.latest
}

// skipReadOnly returns the error that makes pgconn move on from a read-only server, or nil if there
// is no other address.
func (p *dialPass) skipReadOnly() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.hasAlternatives {
		return nil
	}
	p.skipped = true
	return pgconn.ErrReadOnlyConnection
}

// observeLookups wraps a resolver, to learn whether a host name has several addresses.
func (p *dialPass) observeLookups(lookUp pgconn.LookupFunc) pgconn.LookupFunc {
	return func(ctx context.Context, host string) ([]string, error) {
		addresses, err := lookUp(ctx, host)
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(addresses) > 1 {
			p.hasAlternatives = true
		}
		return addresses, err
	}
}

// dial is the [pgconn.DialFunc].
func (p *dialPass) dial(ctx context.Context, network, address string) (net.Conn, error) {
	hasAlternatives, err := p.beginDial(address)
	if err != nil {
		return nil, err
	}
	watched := &watchedConn{onFirstByte: p.onProgress}
	if hasAlternatives {
		p.onProgress()
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, p.silenceTimeout)
		defer cancel()
		watched.silenceTimer = time.AfterFunc(p.silenceTimeout, func() { p.giveUpOn(address, watched) })
	}
	conn, err := p.netDialer.DialContext(ctx, network, address)
	if err != nil {
		if ctx.Err() == nil { // A refusal is an answer, so the address is not silent.
			watched.stopSilenceTimer()
		}
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	watched.Conn = conn
	return watched, nil
}

// beginDial records that pgconn has reached an address. It fails if that is not to be dialled.
func (p *dialPass) beginDial(address string) (hasAlternatives bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = address
	if p.excluded[address] {
		p.skipped = true
		return false, errSilent
	}
	p.dialled[address] = true
	if p.silent[address] {
		return false, errSilent
	}
	return p.hasAlternatives, nil
}

// giveUpOn marks an address as silent, and interrupts any wait for its answer.
func (p *dialPass) giveUpOn(address string, watched *watchedConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent[address] = true
	if watched.Conn != nil {
		_ = watched.SetDeadline(time.Now())
	}
}

// A watchedConn detects the first byte from a server. A completed TCP handshake proves nothing,
// since a proxy may accept connections for a server that is gone.
type watchedConn struct {
	net.Conn
	onFirstByte func()
	// silenceTimer gives up on the server. It is nil if there is no other address.
	silenceTimer *time.Timer
	answered     atomic.Bool
}

func (w *watchedConn) Read(buffer []byte) (int, error) {
	n, err := w.Conn.Read(buffer)
	if n > 0 && w.answered.CompareAndSwap(false, true) {
		w.stopSilenceTimer()
		w.onFirstByte()
	}
	return n, err
}

func (w *watchedConn) stopSilenceTimer() {
	if w.silenceTimer != nil {
		w.silenceTimer.Stop()
	}
}
