version: "2"
run:
  timeout: 10m
linters:
  default: none
  enable: [errcheck, govet, ineffassign, revive, staticcheck, unused]
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
