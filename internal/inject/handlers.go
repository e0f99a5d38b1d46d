package inject

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// These errors continue a sentence that starts with the name of a probe or lifecycle hook.
var (
	errSearchesCommandLines = errors.New(
		"searches command lines, and would find its own text in leaderexec's; write the pattern like '[c]elery'")
	errUnsupportedHandler = errors.New("has no exec, httpGet, tcpSocket or grpc; add one")
)

// convertHandler returns a handler as the value of a flag: a JSON array for a command, and
// otherwise a URL. It exposes the pod's IP if the URL needs that.
func (in *injection) convertHandler(h handler) (string, error) {
	switch {
	case h.Exec != nil:
		return convertCommand(h.Exec.Command)
	case h.HTTPGet != nil:
		return in.convertHTTPGet(h.HTTPGet)
	case h.TCPSocket != nil:
		address, err := in.convertAddress(h.TCPSocket)
		if err != nil {
			return "", err
		}
		return "tcp://" + address, nil
	case h.GRPC != nil:
		return in.convertGRPC(h.GRPC)
	default:
		return "", errUnsupportedHandler
	}
}

func convertCommand(words []string) (string, error) {
	if searchesCommandLines(words) {
		return "", errSearchesCommandLines
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(words); err != nil {
		return "", err
	}
	return strings.TrimSpace(text.String()), nil
}

// searchesCommandLines detects "pgrep -f" and "pkill -f". As a flag, their pattern would become part
// of leaderexec's own command line, and match that. A pattern like "[c]elery" does not match itself.
func searchesCommandLines(words []string) bool {
	const (
		// plainText stays within one shell command, and has no character class.
		plainText    = `[^|;&\[]*`
		fullOption   = `(-[a-zA-Z]*f|--full)`
		endOfCommand = `($|[|;&])`
	)
	search := regexp.MustCompile(`\bp(grep|kill) (` + plainText + ` )?` + fullOption + plainText + endOfCommand)
	return search.MatchString(strings.Join(words, " "))
}

func (in *injection) convertHTTPGet(e *endpoint) (string, error) {
	address, err := in.convertAddress(e)
	if err != nil {
		return "", err
	}
	scheme := strings.ToLower(cmp.Or(e.Scheme, "http"))
	// The kubelet takes a path literally, but leaderexec would refuse these characters as shell syntax.
	escaper := strings.NewReplacer("$", "%24", " ", "%20", "`", "%60")
	path := escaper.Replace(strings.TrimPrefix(e.Path, "/"))
	return scheme + "://" + address + "/" + path, nil
}

func (in *injection) convertGRPC(action *grpcAction) (string, error) {
	address, err := in.convertAddress(&endpoint{Port: intstr.FromInt32(action.Port)})
	if err != nil || action.Service == "" {
		return "grpc://" + address, err
	}
	return "grpc://" + address + "/" + strings.ReplaceAll(url.PathEscape(action.Service), "$", "%24"), nil
}

// convertAddress returns HOST:PORT. As for the kubelet, the default host is the pod's IP rather
// than localhost: a program may listen only there, or may check the Host header.
func (in *injection) convertAddress(e *endpoint) (string, error) {
	port := in.container.portNumber(e.Port)
	if port == 0 {
		return "", fmt.Errorf("names the port %q, which the container does not have; correct that", e.Port.String())
	}
	if e.Host != "" {
		return net.JoinHostPort(e.Host, strconv.Itoa(port)), nil
	}
	in.expose(podIP)
	return podIP.reference() + ":" + strconv.Itoa(port), nil
}

// portNumber resolves a port's name or number. It returns 0 for an unknown name.
func (c container) portNumber(port intstr.IntOrString) int {
	number := port.IntValue()
	for _, declared := range c.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = declared.ContainerPort
		}
	}
	return number
}
