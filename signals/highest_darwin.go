package signals

const highest = 31
