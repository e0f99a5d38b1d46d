package peering

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

// dialTimeout is needed because net/http lets a dial continue after its request has timed out.
const dialTimeout = 5 * time.Second

// These errors appear in the log after a peer's name.
var (
	errInvalidOffer = errors.New("its request to be a peer is invalid")
	errNoAnswer     = errors.New("no answer")
)

// knownRefusals are the errors that a standby sends as the body of its answer. Their texts are part
// of the protocol, so changing one keeps other releases from recognizing it.
var knownRefusals = []error{election.ErrOtherCandidate, election.ErrUnknownTerm, election.ErrTakingOver}

// A Client is the holder's HTTP client. It uses a bare Transport, so that it follows no redirect
// and uses no proxy.
type Client struct{ transport *http.Transport }

// NewClient opens no connection.
func NewClient() Client {
	dialer := &net.Dialer{Timeout: dialTimeout}
	return Client{transport: &http.Transport{
		DialContext:            dialer.DialContext,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 4 * maxBodyLength,
		DisableCompression:     true,
	}}
}

// Ask implements [lock.Asker]. It returns the question only if the peer has signed it.
func (c Client) Ask(ctx context.Context, peer lease.Offer, question election.Question) (election.Question, error) {
	url, key, err := parseOffer(peer)
	if err != nil {
		return election.Question{}, err
	}
	signature, err := c.post(ctx, url, question)
	if err != nil {
		return election.Question{}, err
	}
	if !ed25519.Verify(key, messageToSign(question), signature) {
		return election.Question{}, election.ErrForged
	}
	return question, nil
}

// parseOffer is strict, because anyone who may write the Lease can write an offer, and must not be
// able to choose the rest of the URL.
func parseOffer(offer lease.Offer) (url string, key ed25519.PublicKey, err error) {
	// The checks below cover the errors of these two calls.
	key, _ = base64.StdEncoding.DecodeString(offer.Key)
	host, port, _ := net.SplitHostPort(offer.Address)
	if len(key) != ed25519.PublicKeySize || !IsHost(host) || !IsPort(port) {
		return "", nil, errInvalidOffer
	}
	return "http://" + net.JoinHostPort(host, port) + Route, key, nil
}

// post sends a question, and returns the body of an answer with status 200.
func (c Client) post(ctx context.Context, url string, question election.Question) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(lease.Encode(question)))
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		if ctx.Err() != nil {
			return nil, errNoAnswer
		}
		return nil, err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxBodyLength)) // A partial signature fails to verify.
	if response.StatusCode != http.StatusOK {
		return nil, parseRefusal(response.StatusCode, string(body))
	}
	return body, nil
}

// parseRefusal never quotes an unknown body, so that another program cannot write to our log.
func parseRefusal(status int, body string) error {
	for _, refusal := range knownRefusals {
		if strings.TrimSpace(body) == refusal.Error() {
			return refusal
		}
	}
	return fmt.Errorf("the server at that address answers with status %d", status)
}
