package database

import "path/filepath"

// NewReplica starts an asynchronous streaming replica. The caller must Close it. With TLS, it has a certificate of its own.
func (s *Server) NewReplica() (*Server, error) {
	r := &Server{options: s.options, bin: s.bin, primary: s}
	err := r.create(filepath.Join(s.bin, "pg_basebackup"), "--dbname=postgres://"+admin+"@"+s.Address()+"?sslmode=disable",
		"--checkpoint=fast", "--no-sync", "--no-manifest", "--write-recovery-conf", "--pgdata")
	if err == nil {
		err = r.await("SELECT count(*) = 1 FROM pg_stat_wal_receiver WHERE status = 'streaming'")
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// MakeSynchronous has the primary's commits wait for this replica.
func (s *Server) MakeSynchronous() error {
	if err := s.primary.Set("synchronous_standby_names", "*"); err != nil {
		return err
	}
	return s.primary.await("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
}

// Detach lets a replica catch up, and then ends the streaming. A promotion loses all later writes.
func (s *Server) Detach() error {
	position, err := s.primary.SQL("postgres", "SELECT pg_current_wal_flush_lsn()")
	if err == nil {
		err = s.await("SELECT pg_last_wal_receive_lsn() >= '" + position + "'")
	}
	if err == nil {
		err = s.Set("primary_conninfo", "")
	}
	if err != nil {
		return err
	}
	return s.await("SELECT count(*) = 0 FROM pg_stat_wal_receiver")
}

// Promote makes a replica a primary. Stop the old one first, or there are two.
func (s *Server) Promote() error {
	if _, err := s.SQL("postgres", "SELECT pg_promote(wait => false)"); err != nil {
		return err
	}
	return s.await("SELECT NOT pg_is_in_recovery()")
}
