version: "2"
run:
  build-tags: [hadoop, yarn, long]
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [common-false-positives]
    rules:
      # Only io.EOF itself ends a stream. An error that wraps it is a failure.
      - linters: [errorlint]
        source: "[=!]= io\\.EOF"
formatters:
  enable: [gofmt]
