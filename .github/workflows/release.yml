# Builds a release's wheels on Linux, and tries each on the system that it is for.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [linux, linux-arm64, windows, macos]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      # Ubuntu's copy of Debian's keys is older than Debian 13. The runner's HTTPS vouches for this one.
      - name: Trust Debian 13's archive
        run: |
          sudo apt-get update && sudo apt-get install -y debian-archive-keyring
          for key in archive-key-13 archive-key-13-security; do
            curl -fsS "https://ftp-master.debian.org/keys/$key.asc" | gpg --dearmor |
              sudo tee -a /usr/share/keyrings/debian-archive-keyring.gpg >/dev/null
          done
      - run: scripts/wheel --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  test:
    needs: build
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-24.04-arm, windows-2022, macos-15-intel, macos-15]
        python: ["3.11", "3.13"]
    defaults:
      run:
        shell: bash
    env:
      ANYGPU_DEVICE: cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: python -m pip install keras pillow protobuf pytest tensorboard absl-py google-crc32c pypng six pytensor
      - run: python -m pip install --no-index --find-links dist anygpu
      - run: python -m pytest -q tests/release/test_installed.py
      - run: python -m pytest -q -m "not opencl" tests/python/test_*.py
