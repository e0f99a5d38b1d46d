package health

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	grpchealth "google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
)

// testscripts/pods compares these checks with a real kubelet's.

// wantResult checks that a URL passes, or else fails with the given text.
func wantResult(t *testing.T, text string, headers http.Header, want string) {
	t.Helper()
	address, _ := url.Parse(text)
	err := URLCheck(address, headers)(t.Context(), nil, time.Minute)
	if !strings.Contains(fmt.Sprint(err), cmp.Or(want, "<nil>")) {
		t.Errorf("%s gives %v, want %q", text, err, want)
	}
}

func TestHTTPCheck(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.Path[1:])
		if r.URL.Path == "/headers" {
			status = http.StatusBadRequest
			if r.URL.Query().Get("want") == fmt.Sprint(r.Host == "shop", r.Header["Accept"], r.UserAgent()) {
				status = http.StatusOK
			}
		}
		w.Header().Set("Location", cmp.Or(r.URL.Query().Get("to"), r.URL.Path))
		w.WriteHeader(status)
	}))
	defer server.Close()
	for path, want := range map[string]string{
		"/200": "", "/304": "", "/400": "status 400", "/503": "status 503",
		"/302?to=/200": "", "/302?to=/500": "status 500", "/302?to=http://elsewhere.invalid/": "", "/302": "10 redirects",
	} {
		wantResult(t, server.URL+path, nil, want)
	}
	for want, headers := range map[string]http.Header{
		"false [*/*]" + userAgent: nil,
		"true []own":              {"Host": {"shop"}, "Accept": {""}, "User-Agent": {"own"}},
	} {
		wantResult(t, server.URL+"/headers?want="+url.QueryEscape(want), headers, "")
	}
}

func TestGRPCCheck(t *testing.T) {
	serve := func(register func(*grpc.Server)) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := grpc.NewServer()
		register(server)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		return "grpc://" + listener.Addr().String()
	}
	statuses := grpchealth.NewServer()
	statuses.SetServingStatus("shop.v1/Cart", healthpb.HealthCheckResponse_SERVING)
	statuses.SetServingStatus("down", healthpb.HealthCheckResponse_NOT_SERVING)
	statuses.SetServingStatus("unsure", healthpb.HealthCheckResponse_UNKNOWN)
	address := serve(func(s *grpc.Server) { healthpb.RegisterHealthServer(s, statuses) })
	for path, want := range map[string]string{
		"": "", "/": "", "/shop.v1%2FCart": "", "/down": "not SERVING", "/unsure": "not SERVING", "/typo": "NOT_FOUND",
	} {
		wantResult(t, address+path, nil, want)
	}
	wantResult(t, serve(func(*grpc.Server) {}), nil, "UNIMPLEMENTED")

	plain := httptest.NewServer(http.NotFoundHandler())
	defer plain.Close()
	wantResult(t, strings.Replace(plain.URL, "http", "grpc", 1), nil, "no gRPC answer")
}
