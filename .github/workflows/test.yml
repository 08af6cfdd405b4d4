name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target
          key: test-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      - run: cargo xtask test

  # Its features differ down to serde's, so it shares little of the other job's build.
  cpu-only:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target
          key: cpu-only-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      - run: cargo xtask test --cpu-only
