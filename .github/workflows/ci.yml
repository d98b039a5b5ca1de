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
        python: [/usr/bin/python3, /usr/local/bin/python3] # Debian's 3.11, and the action's 3.13.
    runs-on: ubuntu-24.04
    container: python:3.13.1-bookworm
    env:
      UV_PYTHON: ${{ matrix.python }}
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
