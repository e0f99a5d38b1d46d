package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"leaderexec/lock/lease"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const pageSize = "500"

// A Store is a [lease.Store] for one namespace. One for all of them can only list and watch.
type Store struct {
	connection *Connection
	namespace  string

	mu     sync.Mutex
	worked map[access]bool
}

// An access is a verb on one Lease, as a Role grants it.
type access struct {
	verb verb
	name string
}

// A verb is a kind of request, as RBAC names it.
type verb string

const (
	verbGet    verb = "get"
	verbUpdate verb = "update"
	verbWatch  verb = "watch"
	verbList   verb = "list"
	verbDelete verb = "delete"
)

// NewStore makes no request.
func NewStore(cluster *Cluster) (*Store, error) {
	connection, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	return &Store{connection: connection, namespace: cluster.Namespace, worked: map[access]bool{}}, nil
}

// Everywhere returns the Store for all namespaces.
func (s *Store) Everywhere() *Store {
	return &Store{connection: s.connection, worked: map[access]bool{}}
}

func (s *Store) request(method string) *rest.Request {
	return s.connection.Request(method).NamespaceIfScoped(s.namespace, s.namespace != "").Resource("leases")
}

// OwnAddress is this host's on the route to the server. Call it only once a request has been answered.
func (s *Store) OwnAddress() string { return s.connection.own.Load().IP.String() }

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	var object coordination.Lease
	err := s.connection.Do(ctx, s.request(http.MethodGet).Name(name)).Into(&object)
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return lease.Record{Name: name}, s.classify(verbGet, name, nil)
	}
	if err := s.classify(verbGet, name, err); err != nil {
		return lease.Record{}, err
	}
	return toRecord(&object)
}

// Swap implements [lease.Store]. It creates with PUT too, because RBAC cannot
// limit a POST to one name.
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	var stored coordination.Lease
	err := s.connection.Do(ctx, s.request(http.MethodPut).Name(next.Name).Body(toLease(next))).Into(&stored)
	if lostRace(err) {
		_ = s.classify(verbUpdate, next.Name, nil)
		return lease.Record{}, lease.ErrConflict
	}
	if err := s.classify(verbUpdate, next.Name, err); err != nil {
		return lease.Record{}, err
	}
	return toRecord(&stored)
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	version := strconv.FormatUint(r.Version, 10)
	options := &meta.DeleteOptions{Preconditions: &meta.Preconditions{ResourceVersion: &version}}
	err := s.connection.Do(ctx, s.request(http.MethodDelete).Name(r.Name).Body(options)).Error()
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return lease.ErrConflict
	}
	return s.classify(verbDelete, r.Name, err)
}

// NamespaceMissing reports whether the server says that the namespace does not
// exist. A read of a Lease does not tell, and most Roles may not ask.
func (s *Store) NamespaceMissing(ctx context.Context) bool {
	request := s.connection.Request(http.MethodGet).AbsPath("/api/v1/namespaces", s.namespace).SetHeader("Accept", "application/json")
	return apierrors.IsNotFound(s.connection.Do(ctx, request).Error())
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	// Version 0 starts from the server's cache. An idle Lease's own version can be too old to start from.
	request := s.request(http.MethodGet).Param("watch", "true").Param("resourceVersion", "0")
	if name != "" {
		request = request.Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	}
	stream, err := request.Watch(ctx)
	if err != nil {
		return s.classify(verbWatch, name, err)
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*coordination.Lease)
		switch {
		case !ok:
			return fmt.Errorf("watch of Lease %q failed: %w", name, apierrors.FromObject(event.Object))
		case event.Type == watch.Deleted:
			report(s.placed(lease.Record{Name: object.Name}, object))
		case event.Type != watch.Bookmark: // A bookmark would read as a free Lease.
			record, err := toRecord(object)
			if err != nil {
				return err
			}
			_ = s.classify(verbWatch, name, nil)
			report(s.placed(record, object))
		}
	}
	return errors.New("the watch ended")
}

func (s *Store) placed(r lease.Record, object *coordination.Lease) lease.Record {
	if s.namespace == "" {
		r.Namespace = object.Namespace
	}
	return r
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	for next := ""; ; {
		var page coordination.LeaseList
		err := s.connection.Do(ctx, s.request(http.MethodGet).Param("limit", pageSize).Param("continue", next)).Into(&page)
		if err := s.classify(verbList, "", err); err != nil {
			return err
		}
		for i := range page.Items {
			record, err := toRecord(&page.Items[i])
			if err != nil {
				return err
			}
			report(s.placed(record, &page.Items[i]))
		}
		next = page.Continue
		if next == "" {
			return nil
		}
	}
}
