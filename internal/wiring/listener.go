package wiring

import (
	"cmp"
	"net"
	"strconv"
	"sync"

	"leaderexec/lock/feature/peering"
	"leaderexec/supervisor/feature/observe"
)

// A Listener serves --listen.
type Listener struct {
	*observe.Server
	// ensureDesk returns the handler for peers. It adds that route when a job first needs it.
	ensureDesk func() *peering.Handler
}

// listen binds the address immediately.
func listen(options observe.ServerOptions) (*Listener, error) {
	server, err := observe.Listen(options)
	if err != nil {
		return nil, err
	}
	ensureDesk := sync.OnceValue(func() *peering.Handler {
		desk := peering.NewHandler(server.Promise)
		server.Routes.Handle("POST "+peering.Route, desk)
		return desk
	})
	return &Listener{Server: server, ensureDesk: ensureDesk}, nil
}

func listenForOneJob(address, identity string) (*Listener, error) {
	return listen(observe.ServerOptions{Address: address, Identity: identity})
}

// addListener has --listen report on the job. With --ride-out, it also lets the job act as a peer.
func addListener(b *builder) error {
	if b.process.Config.Listen == "" {
		return nil
	}
	listener, err := b.spec.listen()
	if err != nil {
		return err
	}
	b.listener = listener
	b.observe(listener.Observer())

	if standby := b.election.Standby; standby != nil {
		desk := listener.ensureDesk()
		standby.Contact = func() (address, key string) { return b.process.advertisedAddress(listener), desk.Key }
	}
	return nil
}

// advertisedAddress returns where other candidates can reach the listener. Call it only after the
// Lease has been read, since it may depend on the route to the server.
func (p Process) advertisedAddress(listener *Listener) string {
	bound := listener.Address.(*net.TCPAddr)
	host := p.Config.Advertise.Host
	if host == "" && bound.IP.IsUnspecified() {
		host = p.Backend.OwnAddress()
	}
	if host == "" {
		host = bound.IP.String()
	}
	port := cmp.Or(p.Config.Advertise.Port, strconv.Itoa(bound.Port))
	return net.JoinHostPort(host, port)
}
