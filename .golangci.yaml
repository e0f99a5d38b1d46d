version: "2"
run:
  timeout: 15m
  build-tags: [pods]
linters:
  default: standard
  enable: [bodyclose, errorlint, exhaustive, gocritic, misspell, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-enum-types: ^syscall\.
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
