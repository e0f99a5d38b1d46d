package cluster

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Relay forwards TCP connections to one address, and can mistreat them.
type Relay struct {
	listener net.Listener
	delay    atomic.Int64
	// accepted counts connections, and relayed counts bytes in both directions.
	accepted, relayed atomic.Int64

	mu     sync.Mutex
	target string
	cut    bool
	links  map[*link]bool
}

type link struct {
	client, server net.Conn
	stranded       atomic.Bool
}

// NewRelay listens on loopback.
func NewRelay(target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener, target: target, links: map[*link]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client)
		}
	}()
	return r, nil
}

// Address is where clients connect.
func (r *Relay) Address() string { return r.listener.Addr().String() }

// Accepted is how many connections it has had.
func (r *Relay) Accepted() int { return int(r.accepted.Load()) }

// Relayed is how many bytes it has passed on.
func (r *Relay) Relayed() int { return int(r.relayed.Load()) }

// Retarget sends new connections to another address, as a name that follows a failover does.
func (r *Relay) Retarget(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.target = target
}

// Strand silently drops all traffic of the open connections. New ones work.
func (r *Relay) Strand() { r.each(func(l *link) { l.stranded.Store(true) }) }

// Cut silently drops all traffic, and leaves the connections open.
func (r *Relay) Cut() {
	r.mu.Lock()
	r.cut = true
	r.mu.Unlock()
	r.Strand()
}

// Delay holds everything back by d in each direction.
func (r *Relay) Delay(d time.Duration) { r.delay.Store(int64(d)) }

// Restore lets new connections through, at full speed.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = false
	r.Delay(0)
}

// Reset closes the open connections.
func (r *Relay) Reset() { r.each((*link).close) }

// Close ends the Relay. Connections to it are then refused.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.Reset()
}

func (r *Relay) each(do func(*link)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l := range r.links {
		do(l)
	}
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (r *Relay) serve(client net.Conn) {
	r.accepted.Add(1)
	r.mu.Lock()
	target := r.target
	r.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	r.mu.Lock()
	l.stranded.Store(r.cut)
	r.links[l] = true
	r.mu.Unlock()
	go func() {
		if r.copy(l, client, server); !l.stranded.Load() {
			l.close()
		}
	}()
	r.copy(l, server, client)
	// The server must not learn from a stranded connection that the client has gone.
	if l.stranded.Load() {
		_ = client.Close()
		time.Sleep(time.Minute)
	}
	l.close()
	r.mu.Lock()
	delete(r.links, l)
	r.mu.Unlock()
}

func (r *Relay) copy(l *link, to, from net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if n > 0 && !l.stranded.Load() {
				chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(r.delay.Load()))}
			}
			if err != nil {
				return
			}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data)
		r.relayed.Add(int64(len(c.data)))
	}
}
