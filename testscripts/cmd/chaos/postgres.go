package main

import (
	"leaderexec/testscripts/database"
	"leaderexec/testscripts/rig"
)

type postgres struct {
	*database.Server
	name string
}

func startPostgres() *postgres {
	server := rig.Must(database.Start(database.Options{}))
	return &postgres{server, rig.Must(server.NewDatabase())}
}

// databaseFaults take the place of those that need Kubernetes. A restart is over before the next fault.
var databaseFaults = []fault{
	{name: "restart-server", strike: func(c *chaos, _ target) { rig.Must(0, c.database.Restart()) }},
	{name: "crash-server", strike: func(c *chaos, _ target) { c.database.Crash(); rig.Must(0, c.database.Restart()) }},
	{name: "end-sessions", strike: func(c *chaos, _ target) {
		rig.Must(c.database.SQL(c.database.name, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"))
	}},
}
