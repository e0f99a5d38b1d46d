package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// silencePatience leaves a holder the time to reach the next of several addresses.
	silencePatience = 2 * time.Second
	// connectPatience bounds connecting to one address, logging in included.
	connectPatience = 30 * time.Second
	// comparePatience bounds the search for a newer primary, during which requests wait.
	comparePatience = 10 * time.Second
)

// A dialer connects to the primary among all the addresses of a URL's hosts.
type dialer struct {
	address  *Address
	onNotify pgconn.NotificationHandler
	// suspects were silent or read-only, or left a request unanswered. They are tried after the others.
	// So a primary that has lost its synchronous standby does not hide that standby once it is promoted.
	suspects map[string]bool
}

// An attempt is one pass over the addresses. The library also dials through it to cancel a statement, on another goroutine.
type attempt struct {
	dialer *net.Dialer
	// patience is how long one of several addresses may stay silent.
	patience time.Duration
	// onAnswer is called once giving up would waste progress: a server has answered, or there are other addresses to try.
	onAnswer func()

	mu sync.Mutex
	// several is set if there is more than one address. passed has those that this attempt leaves out.
	several bool
	passed  map[string]bool
	// skipped is set if one has been left out without being tried.
	skipped bool
	silent  map[string]bool
	// dialled has each address that was tried, and last is the latest.
	dialled map[string]bool
	last    string
}

var errSilent = errors.New("no answer")

// newAttempt takes the last round trip, which lengthens its patience.
func (d *dialer) newAttempt(roundTrip time.Duration, onAnswer func()) *attempt {
	return &attempt{
		dialer: d.address.dialer, patience: cmp.Or(d.address.config.ConnectTimeout, max(silencePatience, 4*roundTrip)), onAnswer: onAnswer,
		several: len(d.address.hosts()) > 1, silent: map[string]bool{}, dialled: map[string]bool{},
	}
}

// connect takes the epoch in which this process last read, or 0.
func (d *dialer) connect(ctx context.Context, known epoch, roundTrip time.Duration, onAnswer func()) (*connection, error) {
	a := d.newAttempt(roundTrip, onAnswer)
	a.passed = d.suspects
	c, err := d.try(ctx, a, true)
	if err != nil && a.retryPassed() && ctx.Err() == nil {
		c, err = d.try(ctx, a, false)
	}
	if err == nil && (known == 0 || c.layout.epoch < known) {
		c = d.newestPrimary(ctx, a, c)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	d.suspects = map[string]bool{}
	maps.Copy(d.suspects, a.passed)
	maps.Copy(d.suspects, a.silent)
	a.passed = nil
	return c, err
}

// newestPrimary asks the addresses that an attempt has not reached. A former primary may still answer, with rows that are out of date.
// Only timelines can be compared: a promoted standby may have started before or after the primary.
func (d *dialer) newestPrimary(ctx context.Context, a *attempt, newest *connection) *connection {
	ctx, cancel := context.WithTimeout(ctx, comparePatience)
	defer cancel()
	for a = a.rest(); a.several && !newest.layout.byStartTime; a = a.rest() {
		other, err := d.try(ctx, a, false)
		if err != nil {
			break
		}
		if !other.layout.byStartTime && other.layout.epoch > newest.layout.epoch {
			newest, other = other, newest
		}
		other.close()
	}
	return newest
}

// successor returns the given connection, or closes it and returns one to a newer primary.
func (d *dialer) successor(ctx context.Context, current *connection, roundTrip time.Duration) *connection {
	a := d.newAttempt(roundTrip, func() {})
	a.dialled[current.address] = true
	a.several = true // A name may lead to another address by now.
	return d.newestPrimary(ctx, a, current)
}

// rest returns an attempt on the addresses that this one has not dialled.
func (a *attempt) rest() *attempt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return &attempt{
		dialer: a.dialer, patience: a.patience, onAnswer: a.onAnswer,
		several: a.several, passed: maps.Clone(a.dialled), silent: map[string]bool{}, dialled: maps.Clone(a.dialled),
	}
}

// try accepts a primary whose transactions are read-only, as a monitor's may be, unless it is picky and has a choice.
func (d *dialer) try(ctx context.Context, a *attempt, picky bool) (*connection, error) {
	c := &connection{prepared: map[string]string{}}
	config := d.address.configNow()
	lookUp := config.LookupFunc
	config.ConnectTimeout = max(config.ConnectTimeout, connectPatience)
	config.OnNotification, config.OnNotice = d.onNotify, c.onNotice
	config.DialFunc = a.dial
	config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		ips, err := lookUp(ctx, host)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.several = a.several || len(ips) > 1
		return ips, err
	}
	config.ValidateConnect = func(ctx context.Context, opened *pgconn.PgConn) error {
		c.PgConn = opened
		if err := c.inspect(ctx); err != nil {
			return err
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		c.address = a.last
		if c.layout.readOnly && picky && a.several {
			a.skipped = true
			return pgconn.ErrReadOnlyConnection
		}
		return nil
	}
	if _, err := pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	return c, nil
}

// retryPassed reports whether any address was left out, and lets the next pass try those.
func (a *attempt) retryPassed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.passed = nil
	return a.skipped
}

func (a *attempt) dial(ctx context.Context, network, address string) (net.Conn, error) {
	a.mu.Lock()
	several, passed, silent := a.several, a.passed[address], a.silent[address]
	a.skipped = a.skipped || passed
	a.dialled[address] = a.dialled[address] || !passed
	a.last = address
	a.mu.Unlock()
	if passed || silent {
		return nil, errSilent
	}
	opened := &answerWatch{onAnswer: a.onAnswer}
	if several {
		a.onAnswer()
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, a.patience)
		defer cancel()
		opened.timer = time.AfterFunc(a.patience, func() { a.giveUpOn(address, opened) })
	}
	conn, err := a.dialer.DialContext(ctx, network, address)
	if err != nil && ctx.Err() == nil && several {
		opened.timer.Stop()
	}
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	opened.Conn = conn
	return opened, nil
}

func (a *attempt) giveUpOn(address string, opened *answerWatch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.silent[address] = true
	if opened.Conn != nil {
		_ = opened.SetDeadline(time.Now())
	}
}

// An answerWatch notices a server's first byte. A proxy may accept a connection for a server that is gone.
type answerWatch struct {
	net.Conn
	onAnswer func()
	// timer, if set, gives up on the server.
	timer    *time.Timer
	answered atomic.Bool
}

func (w *answerWatch) Read(buffer []byte) (int, error) {
	n, err := w.Conn.Read(buffer)
	if n > 0 && !w.answered.Swap(true) {
		if w.timer != nil {
			w.timer.Stop()
		}
		w.onAnswer()
	}
	return n, err
}
