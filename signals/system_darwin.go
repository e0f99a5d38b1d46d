package signals

// macOS has no real-time signals, so their range is empty.
const (
	firstRealTime = 32
	lastSignal    = 31
)

// setReservedIgnored does nothing, since no signal is reserved on macOS.
func setReservedIgnored(bool) {}

// awaitHandlers does nothing, since macOS has no way to run a system call on every thread.
func awaitHandlers() {}
