# The name on PyPI is the first-party SDK's, so a release is a tag with its files attached.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the tests run the released commit
      - run: make lint test
      - run: .venv/bin/uv build
      - name: The tag is the package's version
        run: test -f "dist/curupira_sdk-${GITHUB_REF_NAME#v}.tar.gz"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
