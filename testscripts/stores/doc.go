// Package stores tests the stores in lock/store against real servers: a Kubernetes API server, and
// the oldest and newest supported versions of PostgreSQL. It uses their Go API and builds no binary.
//
// Read servers_test.go first. A server starts when the first test asks for it, and a test fails if
// its server cannot be fetched or started.
package stores
