package signals

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Parse reads a signal's name or number, such as TERM, SIGTERM, term, 15, RTMIN+3 or SIGRTMAX-1.
func Parse(text string) (syscall.Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	number, err := strconv.Atoi(name)
	if err == nil && number >= 1 && number <= lastSignal {
		return syscall.Signal(number), nil
	}
	name = strings.TrimPrefix(name, "SIG")
	if sig := unix.SignalNum("SIG" + name); sig != 0 {
		return sig, nil
	}
	for sig := syscall.Signal(firstRealTime); sig <= lastSignal; sig++ {
		if slices.Contains(realTimeNames(sig), name) {
			return sig, nil
		}
	}
	return 0, fmt.Errorf("%q is not a signal; write a name such as TERM or RTMIN+3, or a number from 1 to %d",
		text, lastSignal)
}

// realTimeNames returns the spellings of a real-time signal, without "SIG". The usual one is first.
func realTimeNames(sig syscall.Signal) []string {
	fromMin := fmt.Sprintf("RTMIN+%d", sig-firstRealTime)
	fromMax := fmt.Sprintf("RTMAX-%d", lastSignal-sig)
	return []string{strings.TrimSuffix(fromMin, "+0"), fromMin, strings.TrimSuffix(fromMax, "-0"), fromMax}
}

// Name returns a name such as SIGTERM or SIGRTMIN+3, or "signal 32" for a signal that has none.
func Name(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	if sig >= firstRealTime && sig <= lastSignal {
		return "SIG" + realTimeNames(sig)[0]
	}
	return "signal " + strconv.Itoa(int(sig))
}

// ExitStatus returns the status that a shell reports for a process that sig has killed.
func ExitStatus(sig syscall.Signal) int { return 128 + int(sig) }
