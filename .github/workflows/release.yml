# For a tag such as v0.1.0, builds the command for each system and drafts a release. cargo-binstall finds the archives by their names.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # A program needs the glibc that it was built with, or a newer one.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - run: scripts/package.sh ${{ matrix.target }}
      - name: Check that the tag is the version
        run: ls target/packages/*-"$GITHUB_REF_NAME".tgz
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: target/packages/*.tgz

  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tgz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes ./*.tgz SHA256SUMS
