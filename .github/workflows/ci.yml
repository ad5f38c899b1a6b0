# Every check that needs no GPU. docs/contributing.md lists the stages, and those to run on a GPU.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The stage `release` builds the programs of an earlier commit.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the Rust of rust-toolchain.toml
        run: rustup toolchain install && rustup component add clippy rustfmt
      - run: bash .ci/run
