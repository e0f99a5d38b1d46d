package testscripts

import (
	"strings"
	"testing"
)

// Running earlier releases alongside this checkout.

// A binary runs one build of leaderexec, in a scene and on a store.
type binary struct {
	*scene
	path, store string
}

func (b binary) start(name, flags, job string) *candidate {
	return b.launch(name, b.command(append([]string{b.path}, b.witnessCommand(name, flags+b.store, job)[1:]...)...))
}

func (b binary) leader(name, flags, job string) *candidate {
	c := b.start(name, flags, job)
	c.awaitJob()
	return c
}

func (b binary) standby(name, flags, job string) *candidate {
	c := b.start(name, flags, job)
	c.awaitLog(" is held by ")
	return c
}

func (b binary) run(status int, line string) string {
	b.Helper()
	return b.scene.run(status, strings.Fields(b.path+b.store+" "+line)...)
}

// earlierRelease returns a release before 0.3.0. Those do not support PostgreSQL, so there it returns
// this checkout.
func (s *scene) earlierRelease(path, store string) binary {
	if isPostgres(store) {
		path = "leaderexec"
	}
	return binary{s, path, store}
}

// createTableAsTheLastRelease is needed because 0.3.0 cannot join a database that a
// later release has used first.
func (s *scene) createTableAsTheLastRelease(store string) {
	if isPostgres(store) {
		binary{s, lastRelease.get(), store}.run(0, "--lease=first true")
	}
}

// eachUpgradeDirection runs a test with the last release and this checkout in both orders, on each store.
func eachUpgradeDirection(t *testing.T, test func(s *scene, first, second binary)) {
	t.Parallel()
	directions := map[string][2]string{
		"old then new": {lastRelease.get(), "leaderexec"},
		"new then old": {"leaderexec", lastRelease.get()},
	}
	for name, paths := range directions {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(s *scene, store string) {
				s.createTableAsTheLastRelease(store)
				test(s, binary{s, paths[0], store}, binary{s, paths[1], store})
			})
		})
	}
}
