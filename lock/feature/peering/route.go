package peering

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// Route is where a standby takes questions. The body is a Question in JSON, and a promise is that Question's signature.
const Route = "/peer"

const (
	// maxBody is twice the longest Question.
	maxBody = 1 << 10
	// bodyPatience is ample for one packet.
	bodyPatience = time.Second
	// dialPatience bounds a dial, which net/http lets go on when its request has timed out.
	dialPatience = 5 * time.Second
)

// refusals are the ones that travel, as their text.
var refusals = []error{election.ErrStranger, election.ErrUnknownTerm, election.ErrTakingOver}

func signed(q election.Question) []byte {
	return append([]byte("leaderexec promise "), lease.Encode(q)...)
}

// A Desk answers questions with a key that only this process has.
type Desk struct {
	// Key is the public one, for the offer.
	Key     string
	private ed25519.PrivateKey
	promise func(context.Context, election.Question) error
}

// NewDesk signs the questions for which promise returns nil.
func NewDesk(promise func(context.Context, election.Question) error) *Desk {
	public, private, _ := ed25519.GenerateKey(nil) // The system's randomness cannot fail.
	return &Desk{Key: base64.StdEncoding.EncodeToString(public), private: private, promise: promise}
}

func (d *Desk) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyPatience))
	var q election.Question
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("a question has at most %d bytes", maxBody), http.StatusRequestEntityTooLarge)
	} else if err != nil || json.Unmarshal(body, &q) != nil || q.Challenge == "" {
		http.Error(w, "this route is only for the holder of the Lease", http.StatusBadRequest)
	} else if err := d.promise(r.Context(), q); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
	} else {
		_, _ = w.Write(ed25519.Sign(d.private, signed(q)))
	}
}

// A Caller is the holder's side. It uses no proxy, and follows no redirect.
type Caller struct{ transport *http.Transport }

// NewCaller opens no connection.
func NewCaller() Caller {
	return Caller{&http.Transport{
		DialContext: (&net.Dialer{Timeout: dialPatience}).DialContext, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: 4 * maxBody, DisableCompression: true,
	}}
}

// Ask implements [lock.Asker].
func (c Caller) Ask(ctx context.Context, peer lease.Offer, q election.Question) (none election.Question, err error) {
	key, _ := base64.StdEncoding.DecodeString(peer.Key)
	host, port, _ := net.SplitHostPort(peer.Address)
	if len(key) != ed25519.PublicKeySize || !IsHost(host) || !IsPort(port) {
		return none, errors.New("its offer is garbage")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+net.JoinHostPort(host, port)+Route, bytes.NewReader(lease.Encode(q)))
	if err != nil {
		return none, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return none, errors.New("no answer")
	} else if err != nil {
		return none, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if response.StatusCode != http.StatusOK {
		return none, refusal(response.StatusCode, string(body))
	} else if !ed25519.Verify(key, signed(q), body) {
		return none, election.ErrForged
	}
	return q, nil
}

// refusal keeps a stranger's words out of the log.
func refusal(status int, text string) error {
	for _, known := range refusals {
		if strings.TrimSpace(text) == known.Error() {
			return known
		}
	}
	return fmt.Errorf("whatever has that address answers with status %d", status)
}

// IsHost reports whether text is an IP address or a DNS name, and nothing more.
func IsHost(text string) bool {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Zone() == "" && !address.IsUnspecified()
	}
	// Digits and dots alone are a port, or a mistyped address.
	return len(validation.IsDNS1123Subdomain(strings.TrimSuffix(text, "."))) == 0 && strings.Trim(text, "0123456789.") != ""
}

// IsPort reports whether text is a number that can be dialled.
func IsPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
