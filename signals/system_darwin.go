package signals

const highest = 31

func awaitHandlers() {}
