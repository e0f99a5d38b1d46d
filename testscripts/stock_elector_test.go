package testscripts

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// Sharing a Lease with client-go's own leader election.

func TestSharingALeaseWithStockClientGo(t *testing.T) {
	slow(t)
	s := newScene(t)
	stock := func(name string) *candidate {
		return s.launch(name, s.command(stockBinary.get(), "-identity="+name, "-lease-duration=9s", "witness", s.dir, name))
	}
	first := stock("first")
	first.awaitJob()
	a := s.standby("a", shortLease+" --priority=9", stubbornJob)
	a.awaitLog("give every candidate the same --lease-duration")
	s.wantIn(s.run(125, "leaderexec", "step-down", "job"), "is not leaderexec")
	first.stillLeads(7) // Longer than a's own duration.

	first.Signal(syscall.SIGTERM)
	a.awaitJob()
	second := stock("second")
	a.stillLeads(10)
	a.Signal(syscall.SIGSTOP)
	second.awaitJob()
	second.Signal(syscall.SIGTERM)
	second.awaitExit(0)
	s.leader("b", longLease, "")
}

// Back from a cut, client-go releases on its old belief that it leads, whoever holds the Lease by then.
func TestStockReleasesOurLease(t *testing.T) {
	slow(t)
	s := newScene(t)
	proxy, via := s.proxy()
	stock := s.command(stockBinary.get(), "-identity=stock", "sleep", "120")
	stock.Env = append(stock.Env, "KUBECONFIG="+strings.TrimPrefix(via, " --kubeconfig="))
	rival := s.launch("stock", stock)
	defer rival.Signal(syscall.SIGTERM)
	s.await("stock leads", func() bool { return s.holder("job") == "stock" })
	mended := make(chan struct{})
	proxy.Tamper(func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		request := detach(r)
		select {
		case <-mended:
			upstream.ServeHTTP(w, request)
		case <-r.Context().Done():
		}
	})
	a := s.leader("a", longLease, stubbornJob)
	a.Signal(syscall.SIGSTOP) // So that it cannot notice yet.
	close(mended)
	s.await("stock has blanked the holder", func() bool { return s.holder("job") == "" })
	s.start("b", "--wait=1", "").awaitExit(123)
	a.Signal(syscall.SIGCONT)
	a.awaitExit(75)
	s.leader("c", longLease, "")
}
