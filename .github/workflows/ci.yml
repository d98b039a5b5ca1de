name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  checks:
    strategy:
      matrix:
        python: ["3.11.7", "3.13.1"] # The oldest that we support, and the action's.
    runs-on: ubuntu-24.04
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6.0.2
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2.0.4
        with:
          micromamba-version: 2.9.0-0
          init-shell: none
      - run: git config --system safe.directory '*' && .ci/run
