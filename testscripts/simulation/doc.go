// Package simulation runs the real election rules through seeded schedules of
// faults, in simulated time. It holds only tests.
//
//	go test ./testscripts/simulation -schedules 1000000
//	go test ./testscripts/simulation -run Schedules -seed 4711 -v
package simulation
