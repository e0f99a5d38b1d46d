// Package testscripts holds the end-to-end tests, which run the built binary against real servers.
//
// Each file tests one feature, and is named after it. The files named harness_*_test.go hold what
// the tests share. Read harness_scene_test.go first, and then guarantee_test.go for examples.
// The transcripts in testdata show ordinary use, and manual_test.go runs the examples in docs/.
package testscripts
