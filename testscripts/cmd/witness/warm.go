package main

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	load    = flag.Duration("load", 0, "take this long to start")
	listen  = flag.String("listen", "", "then answer HTTP on this address or socket file, with \"leading NAME\" or \"waiting NAME\"")
	patient = flag.Bool("patient", false, "ignore TERM until told")
)

var leading atomic.Bool

func loadAndListen(name string) {
	if *patient {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	}
	if time.Sleep(*load); *listen == "" {
		return
	}
	network := "tcp"
	if strings.Contains(*listen, "/") {
		network = "unix"
	}
	listener := must(net.Listen(network, *listen))
	go func() {
		for {
			conn := must(listener.Accept())
			_, _ = conn.Read(make([]byte, 4096))
			_, _ = fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", map[bool]string{false: "waiting ", true: "leading "}[leading.Load()], name)
			_ = conn.Close()
		}
	}()
}

// awaitActivation puts the variables that it reads where a cold job finds it. A slot's Lease is taken to be job-N.
func awaitActivation(descriptor string) bool {
	line, err := bufio.NewReader(os.NewFile(uintptr(must(strconv.Atoi(descriptor))), "told")).ReadString('\n')
	if err == io.EOF && line == "" {
		return false
	}
	token, slot, hasSlot := strings.Cut(strings.TrimSuffix(must(line, err), "\n"), " ")
	if must(0, os.Setenv("LEADER_FENCING_TOKEN", token)); hasSlot {
		must(0, os.Setenv("LEADER_LEASE", "job-"+slot))
		must(0, os.Setenv("LEADER_SLOT", slot))
	}
	return true
}
