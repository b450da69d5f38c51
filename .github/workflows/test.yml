name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Everything, Wine included. It is on Debian because Ubuntu's Chromium is a snap.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: golang:1.26-bookworm
      options: --init --privileged --shm-size 1g # the labs make namespaces and cgroups
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # e2e/upgrade builds the last release from the history
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # The runners come with Chrome. GitHub sets CI, so a missing part fails its test.
  native:
    name: ${{ matrix.system }}
    runs-on: ${{ matrix.system }}-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [windows, macos]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: go test -timeout 20m ./...
      - name: The Node client's tests
        if: ${{ !cancelled() && matrix.system == 'windows' }}
        shell: bash
        run: |
          npm ci --no-audit --no-fund
          go build -ldflags ./cmd/offstaged=-H=windowsgui -o bin/ ./cmd/offstage ./cmd/offstaged
          PATH="$PWD/bin:$PATH" node --test --test-concurrency=1 clients/node/test/*.test.js
