name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: ["20.19.0", "26"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y acl bindfs btrfs-progs busybox libarchive-tools ntfs-3g sqlite3 strace zsh
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run build
      - run: npm run check:package
      - run: node dist/cli.js check-archives
      - run: npm test
      - name: Test as root, with other accounts and mounts
        if: runner.os == 'Linux'
        run: sudo env "PATH=$PATH" PRIVATE_FS_RIGS=all npm test
