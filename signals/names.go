package signals

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Parse reads TERM, SIGTERM, term, 15, RTMIN+3 or SIGRTMAX-1.
func Parse(text string) (syscall.Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= highest {
		return syscall.Signal(number), nil
	}
	if sig := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); sig != 0 {
		return sig, nil
	}
	for sig := realTime; sig <= highest; sig++ {
		if slices.Contains(realTimeNames(sig), strings.TrimPrefix(name, "SIG")) {
			return syscall.Signal(sig), nil
		}
	}
	return 0, fmt.Errorf("%q is not a signal; write a name such as TERM or RTMIN+3, or a number from 1 to %d", text, highest)
}

func realTimeNames(sig int) []string {
	up, down := fmt.Sprintf("RTMIN+%d", sig-realTime), fmt.Sprintf("RTMAX-%d", highest-sig)
	return []string{strings.TrimSuffix(up, "+0"), up, strings.TrimSuffix(down, "-0"), down}
}

// Name is the inverse of Parse.
func Name(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	if sig >= realTime && sig <= highest {
		return "SIG" + realTimeNames(int(sig))[0]
	}
	return "signal " + strconv.Itoa(int(sig))
}

// ExitStatus is what a shell reports for a process that sig killed.
func ExitStatus(sig syscall.Signal) int { return 128 + int(sig) }
