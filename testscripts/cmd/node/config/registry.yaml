version: 0.1
storage:
  filesystem: {rootdirectory: "@DIR@/state/registry"}
http: {addr: "127.0.0.1:5000"}
