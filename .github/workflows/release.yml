# On a tag such as v0.1.0: wheels, binaries, a source archive and the runtimes, in a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include: &platforms
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --out wheels
      - name: Pack the wheel's program by itself
        run: |
          python -m zipfile --extract wheels/*.whl unpacked
          mkdir dist "swegrade-$TARGET"
          cp wheels/*.whl dist
          cp unpacked/*.data/scripts/swegrade* LICENSE README.md "swegrade-$TARGET"
          chmod +x "swegrade-$TARGET"/swegrade*
          tar -czf "dist/swegrade-$TARGET.tar.gz" "swegrade-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.target }}
          path: dist

  runtimes:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist-x86_64-unknown-linux-gnu
          path: built
      - run: pip install --no-index built/*.whl
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test "$(swegrade --version)" = "swegrade ${GITHUB_REF_NAME#v}"
      - run: swegrade cache export sample --all-runtimes --output dist/swegrade-runtimes.bundle
      - run: swegrade cache export sample --all-runtimes --all-packages --output dist/swegrade-packages.bundle
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: "1.95"
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-runtimes
          path: dist

  check:
    needs: runtimes
    strategy:
      fail-fast: false
      matrix:
        include: *platforms
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: dist-${{ matrix.target }}
      - uses: actions/download-artifact@v4
        with:
          name: dist-runtimes
      - name: Grade the sample from the bundle, with no network and no compiler
        run: |
          pip install --no-index ./*.whl
          swegrade cache import swegrade-runtimes.bundle
          swegrade run sample --gold --offline --run-id check
          python -c "import json; run = json.load(open('gold.check.json')); assert run['resolved_instances'] == run['total_instances'], run"
      - name: Build Python on this host, from an empty cache
        run: swegrade run sample --gold --cache-dir cold --run-id cold --fail-under 100

  publish:
    needs: check
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum -- *) > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/* SHA256SUMS
