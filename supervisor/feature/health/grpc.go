package health

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// gRPC's health check is one HTTP/2 request, and each of its two messages has one field. That is
// written out here, because grpc-go would add megabytes to every leaderexec process.

const (
	// frameHeaderLength is a byte that marks compression, and the message's length.
	frameHeaderLength = 5
	// onlyField is the service's name in the request, and its status in the response.
	onlyField protowire.Number = 1
	// serving is the status SERVING.
	serving uint64 = 1
)

// probeGRPC passes if the service in the URL's path, or the whole server, is SERVING. It uses no TLS.
func probeGRPC(ctx context.Context, address *url.URL) error {
	method := url.URL{Scheme: "http", Host: address.Host, Path: "/grpc.health.v1.Health/Check"}
	body := healthRequest(strings.TrimPrefix(address.Path, "/"))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, method.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "User-Agent": {userAgent}}

	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no gRPC answer: %w", err)
	}
	defer response.Body.Close()
	frame, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if err != nil {
		return err
	}
	// An error without a message has its status among the headers.
	if err := callError(cmp.Or(response.Trailer.Get("Grpc-Status"), response.Header.Get("Grpc-Status"))); err != nil {
		return err
	}
	return checkServing(frame)
}

func healthRequest(service string) []byte {
	message := protowire.AppendTag(nil, onlyField, protowire.BytesType)
	message = protowire.AppendString(message, service)
	header := binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message)))
	return append(header, message...)
}

// callError leaves out the server's message, which is the job's output and must not reach the Lease.
func callError(status string) error {
	code, err := strconv.Atoi(status)
	switch {
	case err != nil:
		return errors.New("the answer is not gRPC")
	case code == 0:
		return nil
	case code == 5:
		return errors.New("gRPC status NOT_FOUND: the server does not know the service")
	case code == 12:
		return errors.New("gRPC status UNIMPLEMENTED: the server has no grpc.health.v1.Health")
	default:
		return fmt.Errorf("gRPC status %d", code)
	}
}

func checkServing(frame []byte) error {
	errMalformed := errors.New("the gRPC answer is malformed")
	if len(frame) < frameHeaderLength || frame[0] != 0 {
		return errMalformed
	}
	var status uint64
	for message := frame[frameHeaderLength:]; len(message) > 0; {
		field, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return errMalformed
		}
		if field == onlyField && kind == protowire.VarintType {
			status, _ = protowire.ConsumeVarint(message[protowire.SizeTag(field):])
		}
		message = message[length:]
	}
	if status != serving {
		return fmt.Errorf("the gRPC service is not SERVING (status %d)", status)
	}
	return nil
}
