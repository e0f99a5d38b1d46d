package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	coordination "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"leaderexec/lock/lease"
)

const pageSize = "500"

// A Store is a [lease.Store] for one namespace. A Store for all namespaces can only list and watch.
type Store struct {
	connection *Connection
	namespace  string

	mu sync.Mutex
	// allowed is the set of permissions that a request has used successfully.
	allowed map[permission]bool
}

// NewStore returns a Store for the cluster's namespace. It makes no request.
func NewStore(cluster *Cluster) (*Store, error) {
	connection, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	return &Store{connection: connection, namespace: cluster.Namespace, allowed: map[permission]bool{}}, nil
}

// Everywhere returns a Store for all namespaces. It shares the connection of s.
func (s *Store) Everywhere() *Store {
	return &Store{connection: s.connection, allowed: map[permission]bool{}}
}

// OwnAddress returns this host's IP address on the route to the server. Call it only after a
// request has been answered.
func (s *Store) OwnAddress() string { return s.connection.localAddress.Load().IP.String() }

// Plugin names the credential plugin, for use in messages. It is empty if there is none.
func (s *Store) Plugin() string {
	if l := s.connection.currentLogin(); l != nil {
		return l.name
	}
	return ""
}

// LogIn waits for the credential plugin, if there is one, so that the plugin's time does not count
// against a request's timeout. It fails only if retrying would not help.
func (s *Store) LogIn(ctx context.Context) error {
	l := s.connection.currentLogin()
	if l == nil {
		return nil
	}
	_, err := l.authorization(ctx)
	if failure, ok := errors.AsType[loginError](err); ok && !failure.temporary {
		return err
	}
	return nil
}

func (s *Store) request(method string) *rest.Request {
	return s.connection.Request(method).NamespaceIfScoped(s.namespace, s.namespace != "").Resource("leases")
}

// Get implements [lease.Store].
func (s *Store) Get(ctx context.Context, name string) (lease.Record, error) {
	var object coordination.Lease
	err := s.connection.Do(ctx, s.request(http.MethodGet).Name(name)).Into(&object)
	if isMissingObject(err) {
		s.recordAllowed(verbGet, name)
		return lease.Record{Name: name}, nil
	}
	if err != nil {
		return lease.Record{}, s.classify(verbGet, name, err)
	}
	s.recordAllowed(verbGet, name)
	return toRecord(&object)
}

// Swap implements [lease.Store]. It uses PUT even to create a Lease, because RBAC cannot restrict
// a POST to one name.
func (s *Store) Swap(ctx context.Context, next lease.Record) (lease.Record, error) {
	var stored coordination.Lease
	request := s.request(http.MethodPut).Name(next.Name).Body(toLease(next))
	err := s.connection.Do(ctx, request).Into(&stored)
	if isLostRace(err) {
		s.recordAllowed(verbUpdate, next.Name)
		return lease.Record{}, lease.ErrConflict
	}
	if err != nil {
		return lease.Record{}, s.classify(verbUpdate, next.Name, err)
	}
	s.recordAllowed(verbUpdate, next.Name)
	return toRecord(&stored)
}

// Delete implements [lease.Store].
func (s *Store) Delete(ctx context.Context, r lease.Record) error {
	version := strconv.FormatUint(r.Version, 10)
	options := &meta.DeleteOptions{Preconditions: &meta.Preconditions{ResourceVersion: &version}}
	err := s.connection.Do(ctx, s.request(http.MethodDelete).Name(r.Name).Body(options)).Error()
	if apierrors.IsConflict(err) || isMissingObject(err) {
		return lease.ErrConflict
	}
	if err != nil {
		return s.classify(verbDelete, r.Name, err)
	}
	s.recordAllowed(verbDelete, r.Name)
	return nil
}

// NamespaceMissing reports whether the server says that the namespace does not exist. Reading a
// Lease does not reveal that. Most Roles do not allow this request, and the answer is then false.
func (s *Store) NamespaceMissing(ctx context.Context) bool {
	request := s.connection.Request(http.MethodGet).
		AbsPath("/api/v1/namespaces", s.namespace).
		SetHeader("Accept", "application/json")
	return apierrors.IsNotFound(s.connection.Do(ctx, request).Error())
}

// Watch implements [lease.Store].
func (s *Store) Watch(ctx context.Context, name string, report func(lease.Record)) error {
	// Version 0 starts from the server's cache. An idle Lease's own version can be too old to use.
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
		if err := s.reportEvent(event, name, report); err != nil {
			return err
		}
	}
	return errors.New("the watch ended")
}

func (s *Store) reportEvent(event watch.Event, watchedName string, report func(lease.Record)) error {
	object, isLease := event.Object.(*coordination.Lease)
	if !isLease {
		return fmt.Errorf("watch of Lease %q failed: %w", watchedName, apierrors.FromObject(event.Object))
	}
	if event.Type == watch.Bookmark { // Its object is empty, and would read as a free Lease.
		return nil
	}
	if event.Type == watch.Deleted {
		report(s.withNamespace(lease.Record{Name: object.Name}, object.Namespace))
		return nil
	}
	record, err := toRecord(object)
	if err != nil {
		return err
	}
	s.recordAllowed(verbWatch, watchedName)
	report(s.withNamespace(record, object.Namespace))
	return nil
}

// List implements [lease.Store].
func (s *Store) List(ctx context.Context, report func(lease.Record)) error {
	continueToken := ""
	for {
		var page coordination.LeaseList
		request := s.request(http.MethodGet).Param("limit", pageSize).Param("continue", continueToken)
		if err := s.connection.Do(ctx, request).Into(&page); err != nil {
			return s.classify(verbList, "", err)
		}
		s.recordAllowed(verbList, "")
		for i := range page.Items {
			object := &page.Items[i]
			record, err := toRecord(object)
			if err != nil {
				return err
			}
			report(s.withNamespace(record, object.Namespace))
		}
		continueToken = page.Continue
		if continueToken == "" {
			return nil
		}
	}
}

// withNamespace sets the Record's namespace, if this Store is for all namespaces.
func (s *Store) withNamespace(r lease.Record, namespace string) lease.Record {
	if s.namespace == "" {
		r.Namespace = namespace
	}
	return r
}
