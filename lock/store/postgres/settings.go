package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

// takeClientSettings handles the settings of a URL that libpq keeps to itself. The library would send them to the server, which refuses them.
// It returns a dialer whose keep-alives notice a dead server between ticks.
func takeClientSettings(settings map[string]string) (*net.Dialer, error) {
	if mode := settings["gssencmode"]; mode != "" && mode != "disable" && mode != "prefer" {
		return nil, errors.New("has a gssencmode other than disable or prefer, but leaderexec has no GSSAPI encryption; use sslmode instead")
	}
	for _, name := range []string{"hostaddr", "requirepeer", "sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version"} {
		if _, given := settings[name]; given {
			return nil, fmt.Errorf("has the setting %s, which leaderexec does not support; remove it", name)
		}
	}
	numbers := map[string]int{"keepalives": 1}
	for _, name := range []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"} {
		if text, given := settings[name]; given {
			n, err := strconv.ParseUint(text, 10, 15)
			if err != nil {
				return nil, fmt.Errorf("has a %s that is not a whole number from 0 to 32767; correct it", name)
			}
			numbers[name] = int(n)
		}
		delete(settings, name)
	}
	settings["client_encoding"] = "UTF8"
	settings["application_name"] = cmp.Or(settings["application_name"], settings["fallback_application_name"], "leaderexec")
	// None of these changes which server is used, or how safely: requests have their own timeouts, and only the primary will do.
	for _, name := range []string{"gssencmode", "gsslib", "gssdelegation", "sslcompression", "fallback_application_name", "load_balance_hosts", "tcp_user_timeout"} {
		delete(settings, name)
	}
	if numbers["keepalives"] == 0 {
		return &net.Dialer{KeepAlive: -1}, nil
	}
	return &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable:   true,
		Idle:     time.Duration(numbers["keepalives_idle"]) * time.Second,
		Interval: time.Duration(numbers["keepalives_interval"]) * time.Second,
		Count:    numbers["keepalives_count"],
	}}, nil
}
