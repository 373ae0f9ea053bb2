# Grades a predictions file on eight runners. Copy this to .github/workflows/, and set the repository variable
# SWEGRADE_SOURCE to what pip should install: the address of a release's Linux wheel, or git+URL@TAG.
name: Grade

on:
  workflow_dispatch:
  pull_request:
    paths: [predictions.jsonl]

permissions:
  contents: read

env:
  DATASET: verified
  PREDICTIONS: predictions.jsonl
  # The lowest share of resolved tasks that passes, in percent.
  FAIL_UNDER: "30"

defaults:
  run:
    shell: bash

jobs:
  prepare:
    runs-on: ubuntu-latest
    outputs:
      sha256: ${{ steps.export.outputs.sha256 }}
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Get the one wheel that every job installs
        env:
          SWEGRADE_SOURCE: ${{ vars.SWEGRADE_SOURCE }}
        run: |
          pip wheel --no-deps --wheel-dir wheel "${SWEGRADE_SOURCE:?set the repository variable SWEGRADE_SOURCE}"
          pip install --no-index wheel/*.whl
      - id: kept
        uses: actions/cache@v4
        with:
          path: tasks.bundle
          key: swegrade-${{ env.DATASET }}-${{ hashFiles('wheel/*.whl') }}
      - name: Fetch and build what the tasks need
        if: steps.kept.outputs.cache-hit != 'true'
        env:
          # GitHub throttles anonymous fetches.
          GH_TOKEN: ${{ github.token }}
        run: swegrade cache export "$DATASET" --only wasm --output tasks.bundle
      - id: export
        name: Note the bundle's checksum
        run: echo "sha256=$(sha256sum tasks.bundle | cut -d ' ' -f 1)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: wheel
          overwrite: true
      - uses: actions/upload-artifact@v4
        with:
          name: bundle
          path: tasks.bundle
          compression-level: 0
          retention-days: 1
          overwrite: true

  grade:
    needs: prepare
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: wheel
      - uses: actions/download-artifact@v4
        with:
          name: bundle
      - run: pip install --no-index wheel/*.whl
      - name: Grade this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          SHA256: ${{ needs.prepare.outputs.sha256 }}
        run: |
          swegrade cache import tasks.bundle --sha256 "$SHA256"
          swegrade run "$DATASET" -p "$PREDICTIONS" --only wasm --offline --shard "$SHARD" --out shards
      # Folders are named after the model, and an artifact's paths may not hold a colon.
      - name: Pack the shard
        if: ${{ !cancelled() }}
        env:
          NUMBER: ${{ matrix.shard }}
        run: tar -czf "shard-$NUMBER.tar.gz" shards
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.tar.gz
          overwrite: true

  merge:
    needs: [prepare, grade]
    # Also after a shard has failed, to say which.
    if: ${{ !cancelled() && needs.prepare.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: wheel
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - name: Unpack the shards
        run: for shard in shard-*.tar.gz; do tar -xzf "$shard"; done
      - run: pip install --no-index wheel/*.whl
      - name: Merge, and apply the gate
        run: swegrade merge shards --out merged --fail-under "$FAIL_UNDER"
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('merged/*.json') != '' }}
        run: |
          swegrade report merged --format markdown >> "$GITHUB_STEP_SUMMARY"
          swegrade report merged --output report.html
          tar -czf merged.tar.gz merged
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results
          path: |
            report.html
            merged.tar.gz
          overwrite: true
