package peering

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"leaderexec/lock/election"
)

// bodyTimeout limits the time for reading a question, which fits in one packet.
const bodyTimeout = time.Second

// A Handler is the standby's HTTP handler for [Route]. It signs promises with a key that only this
// process has, so nothing else at the same address can promise in its name.
type Handler struct {
	// Key is the public key in base64, for the standby's offer.
	Key string

	privateKey ed25519.PrivateKey
	promise    func(context.Context, election.Question) error
}

// NewHandler returns a handler with a new key. It signs the questions for which promise returns nil.
func NewHandler(promise func(context.Context, election.Question) error) *Handler {
	publicKey, privateKey, _ := ed25519.GenerateKey(nil) // The system's random source cannot fail.
	return &Handler{
		Key:        base64.StdEncoding.EncodeToString(publicKey),
		privateKey: privateKey,
		promise:    promise,
	}
}

func (d *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	question, err := readQuestion(w, r)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		http.Error(w, fmt.Sprintf("a question has at most %d bytes", maxBodyLength), http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil || question.Challenge == "" {
		http.Error(w, "this route is only for the holder of the Lease", http.StatusBadRequest)
		return
	}
	if err := d.promise(r.Context(), question); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	_, _ = w.Write(ed25519.Sign(d.privateKey, messageToSign(question)))
}

func readQuestion(w http.ResponseWriter, r *http.Request) (election.Question, error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyLength))
	if err != nil {
		return election.Question{}, err
	}
	var question election.Question
	err = json.Unmarshal(body, &question)
	return question, err
}
