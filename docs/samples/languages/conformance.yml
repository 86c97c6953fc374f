name: Conformance

on: [push, pull_request]

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: go build -o ext .
      - uses: OWNER/curupira-sdk@main
        with:
          target: ./ext
          arguments: --strict
