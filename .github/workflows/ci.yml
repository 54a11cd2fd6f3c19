name: CI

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
  # Debian has every program that the tests need. The corpus of real dumps is not in the repository, so its tests are left out.
  everything:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  package:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        working-directory: mes dépôts
    steps:
      - uses: actions/checkout@v4
        with:
          path: mes dépôts
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup update stable --no-self-update
      - name: Test, and package the VSIX
        run: npm test
        env:
          # Tests that need Wine, clang or code-server are then skipped, and do not fail.
          CI: ""
      - name: Package the VSIX that has this platform's sidecar
        run: npx tsx scripts/build.ts --sidecar
      - uses: actions/upload-artifact@v4
        with:
          name: vsix-${{ runner.os }}
          path: mes dépôts/windbg-vscode*.vsix
          if-no-files-found: error
