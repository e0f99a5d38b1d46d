package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"
)

// A URL can have settings that libpq handles on the client. pgconn does not know those below, and
// would send them to the server, which refuses them.
var (
	// unsupportedSettings are rejected, because ignoring them would change the server or skip a check.
	unsupportedSettings = []string{
		"hostaddr", "requirepeer", "sslcrl", "sslcrldir", "ssl_min_protocol_version", "ssl_max_protocol_version",
	}
	// ignoredSettings affect neither which server is used nor how securely: requests have their own
	// timeouts, and only the primary is ever used.
	ignoredSettings = []string{
		"gssencmode", "gsslib", "gssdelegation", "sslcompression", "load_balance_hosts", "tcp_user_timeout",
	}
	keepAliveSettings = []string{"keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"}
)

// extractClientSettings edits settings so that it holds only what should be sent to the server. It
// returns a dialer with the URL's TCP keep-alives, which detect a dead server between ticks.
func extractClientSettings(settings map[string]string) (*net.Dialer, error) {
	if err := rejectUnsupportedSettings(settings); err != nil {
		return nil, err
	}
	netDialer, err := extractKeepAlives(settings)
	if err != nil {
		return nil, err
	}
	for _, name := range ignoredSettings {
		delete(settings, name)
	}
	fallbackName := settings["fallback_application_name"]
	delete(settings, "fallback_application_name")
	settings["application_name"] = cmp.Or(settings["application_name"], fallbackName, "leaderexec")
	settings["client_encoding"] = "UTF8"
	return netDialer, nil
}

func rejectUnsupportedSettings(settings map[string]string) error {
	mode := settings["gssencmode"]
	if mode != "" && mode != "disable" && mode != "prefer" {
		return errors.New("has a gssencmode other than disable or prefer, " +
			"but leaderexec has no GSSAPI encryption; use sslmode instead")
	}
	for _, name := range unsupportedSettings {
		if _, given := settings[name]; given {
			return fmt.Errorf("has the setting %s, which leaderexec does not support; remove it", name)
		}
	}
	return nil
}

// extractKeepAlives removes the keep-alive settings, and returns a dialer that applies them.
func extractKeepAlives(settings map[string]string) (*net.Dialer, error) {
	values := map[string]int{"keepalives": 1}
	for _, name := range keepAliveSettings {
		text, given := settings[name]
		if !given {
			continue
		}
		n, err := strconv.ParseUint(text, 10, 15)
		if err != nil {
			return nil, fmt.Errorf("has a %s that is not a whole number from 0 to 32767; correct it", name)
		}
		values[name] = int(n)
		delete(settings, name)
	}
	if values["keepalives"] == 0 {
		return &net.Dialer{KeepAlive: -1}, nil
	}
	return &net.Dialer{KeepAliveConfig: net.KeepAliveConfig{
		Enable:   true,
		Idle:     time.Duration(values["keepalives_idle"]) * time.Second,
		Interval: time.Duration(values["keepalives_interval"]) * time.Second,
		Count:    values["keepalives_count"],
	}}, nil
}
