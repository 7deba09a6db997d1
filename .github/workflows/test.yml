name: Test

on: [push, pull_request]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: 0
  RUSTUP_TOOLCHAIN: stable

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: rustup toolchain install stable --profile minimal
      - name: Let Chromium start its sandbox
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: tests/scripts/setup-system
      - run: tests/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - name: Install a bash with bracketed paste, which Apple's 3.2 lacks
        run: brew install bash
      # The conda-forge and Debian programs are for Linux. Without CI, their tests are listed as skipped.
      - run: env -u CI tests/run

  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - name: Keep the line endings of the embedded profiles
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.x"
      - run: rustup toolchain install stable --profile minimal
      - run: cargo build --locked
      - run: tests/scripts/smoke target/debug/acp-wrap.exe
        timeout-minutes: 3
