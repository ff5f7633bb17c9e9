name: Tests

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      PYTHON: python
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # A hosted Mac reports mps as available, but cannot allocate memory on it.
      - name: Select the CPU
        if: runner.os == 'macOS'
        run: echo WORKSHOP_DEVICE=cpu >>"$GITHUB_ENV"
      - name: Install
        run: ./run.sh test --version
      - name: Check the machine
        run: ./run.sh doctor
      - name: Lint
        if: runner.os == 'Linux'
        run: |
          .venv/bin/ruff check
          .venv/bin/ruff format --check
          .venv/bin/mypy
          .venv/bin/lint-imports
      - name: Test
        run: ./run.sh test
