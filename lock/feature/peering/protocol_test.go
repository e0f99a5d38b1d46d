package peering

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"leaderexec/lock/election"
	"leaderexec/lock/lease"
)

var testQuestion = election.Question{Lease: "web", Term: "a.1", Peer: "b", Challenge: "1234"}

// answer has a handler answer one request, without a network.
func answer(handler http.Handler, body []byte) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodPost, Route, bytes.NewReader(body)))
	return response
}

func answeringWith(err error) *Handler {
	return NewHandler(func(context.Context, election.Question) error { return err })
}

func TestAPromiseIsValidForOneKeyAndOneQuestion(t *testing.T) {
	handler := answeringWith(nil)
	signature := answer(handler, lease.Encode(testQuestion)).Body.Bytes()
	otherQuestion := testQuestion
	otherQuestion.Challenge = "5678"
	for name, tt := range map[string]struct {
		key      string
		question election.Question
		want     bool
	}{
		"the same":         {key: handler.Key, question: testQuestion, want: true},
		"another key":      {key: answeringWith(nil).Key, question: testQuestion},
		"another question": {key: handler.Key, question: otherQuestion},
	} {
		_, key, err := parseOffer(lease.Offer{Address: "b:80", Key: tt.key})
		if err != nil {
			t.Fatal(err)
		}
		if got := ed25519.Verify(key, messageToSign(tt.question), signature); got != tt.want {
			t.Errorf("%s: valid = %t", name, got)
		}
	}
}

func TestOnlyKnownRefusalsReachTheHolder(t *testing.T) {
	for _, refusal := range knownRefusals {
		response := answer(answeringWith(refusal), lease.Encode(testQuestion))
		if got := parseRefusal(response.Code, response.Body.String()); !errors.Is(got, refusal) {
			t.Errorf("%q arrived as %q", refusal, got)
		}
	}
	if got := parseRefusal(http.StatusNotFound, "secret").Error(); strings.Contains(got, "secret") {
		t.Errorf("an unknown body was quoted: %s", got)
	}
}

func TestInvalidQuestions(t *testing.T) {
	for body, want := range map[string]int{
		"":                                   http.StatusBadRequest,
		"{}":                                 http.StatusBadRequest,
		strings.Repeat(" ", maxBodyLength+1): http.StatusRequestEntityTooLarge,
	} {
		if got := answer(answeringWith(nil), []byte(body)).Code; got != want {
			t.Errorf("%.10q: status %d, want %d", body, got, want)
		}
	}
}

func TestParseOffer(t *testing.T) {
	key := answeringWith(nil).Key
	for address, want := range map[string]string{
		"192.0.2.1:8080":       "http://192.0.2.1:8080/peer",
		"[2001:db8::1]:80":     "http://[2001:db8::1]:80/peer",
		"web-1.example.:80":    "http://web-1.example.:80/peer",
		"web-1":                "",
		":80":                  "",
		"0.0.0.0:80":           "",
		"192.0.2:80":           "",
		"[fe80::1%eth0]:80":    "",
		"web-1:0":              "",
		"web-1:65536":          "",
		"web-1:80/elsewhere?":  "",
		"user@web-1.example:1": "",
	} {
		got, _, err := parseOffer(lease.Offer{Address: address, Key: key})
		if got != want || errors.Is(err, errInvalidOffer) != (want == "") {
			t.Errorf("%q: got %q, %v", address, got, err)
		}
	}
	if _, _, err := parseOffer(lease.Offer{Address: "web-1:80", Key: key[4:]}); err == nil {
		t.Error("a short key was accepted")
	}
}
