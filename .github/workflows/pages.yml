name: Publish the page

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: write
  id-token: write

concurrency:
  group: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target
          key: site-${{ hashFiles('Cargo.lock', 'Cargo.toml') }}
      - uses: actions/cache@v6
        with:
          path: ~/.cache/cinecoder
          key: ml-32m
      # Its licence lets a site pass on models made from it. Without --data, the site has the bundled set.
      - run: cargo xtask dist --data ml-32m
      - uses: actions/upload-pages-artifact@v5
        with:
          path: dist
      - id: deploy
        uses: actions/deploy-pages@v5
