# Builds a release's archives for a tag, and keeps them with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  dist:
    strategy:
      matrix:
        # The command needs a glibc as new as that of the machine that builds it.
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup update stable && rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: typestamp-${{ matrix.os }}
          path: |
            dist/*.tar.gz
            dist/SHA256SUMS
          if-no-files-found: error
