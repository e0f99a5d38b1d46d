package hooks

import (
	"net"
	"testing"
)

func TestEveryOwnAddressIsThisHost(t *testing.T) {
	own, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]bool{
		"localhost": true, "127.0.0.9": true, "::1": true,
		"localhost.example": false, "233.252.0.1": false, "": false,
	}
	for _, address := range own {
		want[address.(*net.IPNet).IP.String()] = true
	}
	for host, isOwn := range want {
		if isThisHost(host) != isOwn {
			t.Errorf("%q counts as this host: %v", host, !isOwn)
		}
	}
}
