package signals

// There are no real-time signals.
const realTime, highest = 32, 31

func setReserved(bool) {}

func awaitHandlers() {}
