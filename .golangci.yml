version: "2"
run:
  timeout: 10m
  build-tags: [invariants]
linters:
  default: none
  enable:
    - errcheck
    - errorlint
    - gocognit
    - gocritic
    - govet
    - ineffassign
    - lll
    - nestif
    - revive
    - staticcheck
    - unconvert
    - unused
  settings:
    errorlint:
      errorf: false # %v keeps a cause out of the chain on purpose
    gocognit:
      min-complexity: 30
    lll:
      line-length: 130
    nestif:
      min-complexity: 5
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # A table of cases reads best with one case to a line, and a test nests its loops over them.
      - path: _test\.go$
        linters: [gocognit, lll, nestif]
      # Go cannot wrap a struct tag, and a flag's help is in one.
      - source: 'help:"'
        linters: [lll]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
