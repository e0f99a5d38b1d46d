package testscripts

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// The servers to which leaderexec reports. Both listen on loopback.

// An inbox collects what a server has received.
type inbox[T any] struct {
	scene *scene
	mu    sync.Mutex
	items []T
}

func (i *inbox[T]) add(item T) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.items = append(i.items, item)
}

func (i *inbox[T]) all() []T {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.items)
}

func (i *inbox[T]) await(count int) []T {
	i.scene.Helper()
	i.scene.await("the server has received enough", func() bool { return len(i.all()) >= count })
	return i.all()
}

// A post is one request to a monitor.
type post struct {
	*url.URL
	body string
}

// A monitor receives pings and failures.
type monitor struct {
	inbox[post]
	url string
}

// urlSecret is part of a monitor's URL.
const urlSecret = "hunter2"

// monitor starts one. If given, answer returns the status for each request, and may block.
func (s *scene) monitor(answer func(*http.Request) int) *monitor {
	m := &monitor{inbox: inbox[post]{scene: s}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := http.StatusOK
		if answer != nil {
			status = answer(r)
		}
		if status == http.StatusOK && r.Method == http.MethodPost {
			m.add(post{URL: r.URL, body: string(body)})
		}
		w.WriteHeader(status)
	}))
	s.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL + "/" + urlSecret
	return m
}

// events lists the last part of each path, such as "start 0".
func (m *monitor) events() string {
	var events []string
	for _, p := range m.all() {
		events = append(events, filepath.Base(p.Path))
	}
	return strings.Join(events, " ")
}

// A letter is one mail, with its envelope.
type letter struct {
	from       string
	recipients []string
	header     mail.Header
	body       string
}

// mailServer starts an SMTP server, and makes the scene's bin/sendmail an msmtp that delivers to it.
func (s *scene) mailServer() *inbox[letter] {
	letters := &inbox[letter]{scene: s}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.Cleanup(func() { listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go serveSMTP(textproto.NewConn(connection), letters)
		}
	}()

	_, port, _ := net.SplitHostPort(listener.Addr().String())
	s.check(os.WriteFile(s.path("msmtprc"), []byte("account default\nhost 127.0.0.1\nport "+port+"\nfrom host@example.com\n"), 0o600))
	root := os.Getenv("LEADEREXEC_TEST_MSMTP")
	libraries := strings.Join(must(filepath.Glob(root+"/usr/lib/*-linux-*")), ":")
	s.sendmail("LD_LIBRARY_PATH=" + libraries + " exec " + root + "/usr/bin/msmtp -C " + s.path("msmtprc") + ` "$@"`)
	return letters
}

// sendmail makes a shell line the scene's bin/sendmail.
func (s *scene) sendmail(line string) {
	s.check(os.MkdirAll(s.path("bin"), 0o755))
	s.write("bin/sendmail", "#!/bin/sh\n"+line+"\n")
}

func serveSMTP(connection *textproto.Conn, letters *inbox[letter]) {
	defer connection.Close()
	var current letter
	for reply := "220 ready"; connection.PrintfLine("%s", reply) == nil; {
		line, err := connection.ReadLine()
		verb, argument, _ := strings.Cut(line, ":")
		address := strings.Trim(argument, "<>")
		reply = "250 OK"
		switch {
		case err != nil:
			return
		case verb == "MAIL FROM":
			current.from = address
		case verb == "RCPT TO":
			current.recipients = append(current.recipients, address)
		case verb == "DATA":
			_ = connection.PrintfLine("354 continue")
			message := must(mail.ReadMessage(connection.DotReader()))
			current.header = message.Header
			current.body = string(must(io.ReadAll(message.Body)))
			letters.add(current)
		}
	}
}
