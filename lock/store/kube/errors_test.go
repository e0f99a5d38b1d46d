package kube

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"leaderexec/lock/lease"
)

var leases = coordination.Resource("leases")

// offlineStore returns a Store for the namespace "prod". The tests send no request through it.
func offlineStore(t *testing.T) *Store {
	t.Helper()
	noProxy := func(*http.Request) (*url.URL, error) { return nil, nil }
	remedy := func(_, account string) string { return "grant it to [" + account + "]" }
	store, err := NewStore(&Cluster{
		Namespace: "prod",
		config:    &rest.Config{Host: "https://api.invalid", Proxy: noProxy},
		options:   Options{Context: "test", Remedy: remedy},
		warnings:  new(warnings),
	})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func forbidden(reason string) error { return apierrors.NewForbidden(leases, "job", errors.New(reason)) }

// foreignResponse is a status from something other than an API server.
func foreignResponse(status int) error {
	return apierrors.NewGenericServerResponse(status, "GET", leases, "job", "<html>", 0, true)
}

func invalidField(name string) error {
	problem := field.Invalid(field.NewPath("metadata", name), "", "wrong")
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Lease"}, "job", field.ErrorList{problem})
}

func TestClassify(t *testing.T) {
	for _, tt := range []struct {
		err                error
		text               string
		refused, incurable bool
	}{
		{io.EOF, `cannot update Lease "prod/job": EOF`, false, false},
		{apierrors.NewServiceUnavailable("later"), "later", false, false},
		{apierrors.NewInternalError(errors.New("failed calling webhook")), "Leases exempted", true, false},
		{errors.New("proxyconnect tcp: refused"), "HTTPS_PROXY", true, false},
		{loginError{error: io.EOF, temporary: true}, "EOF", true, false},
		{loginError{error: io.EOF}, "EOF", true, true},
		{apierrors.NewUnauthorized("no"), "log in again", true, true},
		{apierrors.NewNotFound(leases, "job"), `namespace "prod" does not exist`, true, true},
		{foreignResponse(http.StatusNotFound), "does not answer as a Kubernetes API server", true, true},
		{foreignResponse(http.StatusForbidden), "proxy or gateway", true, true},
		{invalidField("name"), "admission rules", true, true},
		{forbidden("admission webhook says no"), "meet that admission rule", true, true},
		{forbidden("exceeded quota"), "ResourceQuota", true, true},
		{forbidden(`User "system:anonymous" cannot`), "no credentials reached", true, true},
		{forbidden(`User "system:serviceaccount:prod:web" cannot`), "grant it to [web]", true, true},
		{forbidden(`User "system:serviceaccount:ci:web" cannot`), "grant it to [ci:web]", true, true},
		{forbidden(`User "alice" cannot`), "grant it to []", true, true},
	} {
		got := offlineStore(t).classify(verbUpdate, "job", tt.err)
		if !strings.Contains(got.Error(), tt.text) {
			t.Errorf("%v: got %q, want %q in it", tt.err, got, tt.text)
		}
		refused, incurable := errors.Is(got, lease.ErrRefused), lease.Incurable(got)
		if refused != tt.refused || incurable != tt.incurable {
			t.Errorf("%v: refused is %t, and incurable is %t", tt.err, refused, incurable)
		}
	}
}

func TestWhatHasWorkedIsNotIncurable(t *testing.T) {
	for name, tt := range map[string]struct {
		allowed   permission
		err       error
		incurable bool
	}{
		"the same request":             {permission{verbUpdate, "job"}, forbidden("no"), false},
		"another verb":                 {permission{verbGet, "job"}, forbidden("no"), true},
		"another Lease":                {permission{verbUpdate, "other"}, forbidden("no"), true},
		"credentials that worked once": {permission{verbGet, "other"}, apierrors.NewUnauthorized("no"), false},
	} {
		store := offlineStore(t)
		store.recordAllowed(tt.allowed.verb, tt.allowed.name)
		if got := lease.Incurable(store.classify(verbUpdate, "job", tt.err)); got != tt.incurable {
			t.Errorf("%s: incurable is %t", name, got)
		}
	}
}

func TestThrottlingKeepsTheDelay(t *testing.T) {
	err := offlineStore(t).classify(verbGet, "job", apierrors.NewTooManyRequests("busy", 3))
	if throttled, ok := errors.AsType[lease.ThrottledError](err); !ok || throttled.Delay != 3*time.Second {
		t.Errorf("got %#v", err)
	}
}

func TestLostRacesAndMissingLeases(t *testing.T) {
	for _, tt := range []struct {
		err               error
		lostRace, missing bool
	}{
		{err: nil},
		{err: apierrors.NewConflict(leases, "job", io.EOF), lostRace: true},
		{err: apierrors.NewAlreadyExists(leases, "job"), lostRace: true},
		{err: invalidField("resourceVersion"), lostRace: true},
		{err: invalidField("name")},
		{err: apierrors.NewNotFound(leases, "job"), missing: true},
		{err: foreignResponse(http.StatusNotFound)},
	} {
		if isLostRace(tt.err) != tt.lostRace || isMissingObject(tt.err) != tt.missing {
			t.Errorf("%v: lost race is %t, and missing is %t", tt.err, isLostRace(tt.err), isMissingObject(tt.err))
		}
	}
}
