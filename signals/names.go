package signals

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Parse reads TERM, SIGTERM, term or 15.
func Parse(text string) (syscall.Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && number <= highest {
		return syscall.Signal(number), nil
	}
	if sig := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG")); sig != 0 {
		return sig, nil
	}
	return 0, fmt.Errorf("%q is not a signal; write a name such as TERM, or a number from 1 to %d", text, highest)
}

// Name is the inverse of Parse.
func Name(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(sig))
}

// ExitStatus is what a shell reports for a process that sig killed.
func ExitStatus(sig syscall.Signal) int { return 128 + int(sig) }
