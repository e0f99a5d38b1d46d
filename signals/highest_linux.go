package signals

// highest is the last real-time signal.
const highest = 64
