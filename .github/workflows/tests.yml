# No workflow in this folder has been run on GitHub yet, and nothing has run on macOS or Windows.
name: Tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the tests run the released commit
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make lint javascript coverage

  # The stand-ins around the real host are shell scripts, so this runs what needs no host.
  windows:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv run --no-dev curupira-sdk conformance examples/hello --strict --hooks
      - run: uv run --no-dev --with pytest --with httpx --with cronsim --with tzdata pytest examples

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          target: examples/hello
          arguments: --strict --hooks
