# Runs the tests of tests/platforms, and those that need no compiler, on real machines of each kind.
name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  KDUMP_TEST_ARCHIVES: ${{ github.workspace }}/archives

jobs:
  with-cuda:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-2022, ubuntu-24.04-arm, ubuntu-24.04]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: '3.12'
      # On Windows this is no developer shell, so kdump must find Visual Studio by itself.
      - run: |
          mkdir archives
          scripts/platform-check.sh native
      - uses: actions/upload-artifact@v6
        with:
          name: archive-${{ matrix.runner }}
          path: archives

  # It has no CUDA, and reads what the others have built.
  macos:
    needs: with-cuda
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          pattern: archive-*
          merge-multiple: true
          path: archives
      # The system's own bash is too old for the scripts.
      - run: brew install bash
      - run: scripts/platform-check.sh native
