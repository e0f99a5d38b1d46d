package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"leaderexec/lock/store/postgres/trust"
)

const (
	// minSilenceTimeout is how long one of several addresses may take to answer. It is short enough
	// for a holder to reach the next address before its term is lost.
	minSilenceTimeout = 2 * time.Second
	// connectTimeout limits connecting to one address, including the login.
	connectTimeout = 30 * time.Second
)

// A dialer connects to the primary among all the addresses of a URL's hosts.
type dialer struct {
	address        *Address
	onNotification pgconn.NotificationHandler
	// suspects is the set of addresses to try only after the others; see formerprimary.go.
	suspects map[string]bool
}

// A readOnlyPolicy says what to do with a primary whose transactions are read-only, as those of a
// monitoring account may be. A standby is never accepted.
type readOnlyPolicy int

const (
	acceptReadOnly readOnlyPolicy = iota
	// preferWritable passes over a read-only primary if there are other addresses.
	preferWritable
)

// connect returns a connection to the primary. lastSeen is the epoch of this process's latest read,
// or trust.NoEpoch. onProgress is described at [dialPass].
func (d *dialer) connect(
	ctx context.Context, lastSeen trust.Epoch, roundTrip time.Duration, onProgress func(),
) (*connection, error) {
	pass := d.newPass(roundTrip, onProgress)
	pass.excluded = d.suspects
	defer func() { d.suspects = pass.finish() }()

	c, err := d.connectToFirst(ctx, pass, preferWritable)
	if err != nil {
		// Fall back on the suspects and the read-only primaries.
		pass.clearExclusions()
		if pass.hasSkipped() && ctx.Err() == nil {
			c, err = d.connectToFirst(ctx, pass, acceptReadOnly)
		}
	}
	if err != nil {
		return nil, err
	}
	if lastSeen == trust.NoEpoch || c.layout.epoch < lastSeen {
		c = d.newestPrimary(ctx, pass, c)
	}
	return c, nil
}

// newPass starts a pass over all addresses. A long round trip lengthens its silence timeout, unless
// the URL sets connect_timeout.
func (d *dialer) newPass(roundTrip time.Duration, onProgress func()) *dialPass {
	silenceTimeout := d.address.config.ConnectTimeout
	if silenceTimeout == 0 {
		silenceTimeout = max(minSilenceTimeout, 4*roundTrip)
	}
	return &dialPass{
		netDialer:       d.address.netDialer,
		silenceTimeout:  silenceTimeout,
		onProgress:      onProgress,
		hasAlternatives: len(d.address.hosts()) > 1,
		silent:          map[string]bool{},
		dialled:         map[string]bool{},
	}
}

// connectToFirst has pgconn go through the addresses in order, and returns a connection to the
// first acceptable primary.
func (d *dialer) connectToFirst(ctx context.Context, pass *dialPass, policy readOnlyPolicy) (*connection, error) {
	c := &connection{prepared: map[string]string{}}
	config := d.address.connectionConfig()
	config.ConnectTimeout = max(config.ConnectTimeout, connectTimeout)
	config.OnNotification = d.onNotification
	config.OnNotice = c.onNotice
	config.DialFunc = pass.dial
	config.LookupFunc = pass.observeLookups(config.LookupFunc)
	config.ValidateConnect = func(ctx context.Context, opened *pgconn.PgConn) error {
		c.PgConn = opened
		if err := c.inspect(ctx); err != nil {
			return err
		}
		c.address = pass.latestAddress()
		if c.layout.readOnly && policy == preferWritable {
			return pass.skipReadOnly()
		}
		return nil
	}
	if _, err := pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, err
	}
	return c, nil
}
