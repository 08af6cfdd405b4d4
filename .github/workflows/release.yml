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
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.100 --profile minimal && rustup default 1.100
      - name: Build the command, and run it once
        env:
          BUILD: >-
            cargo rustc --locked --release --target ${{ matrix.target }} --target-dir target/cli
            --bin cinecoder -- -C strip=symbols && target/cli/${{ matrix.target }}/release/cinecoder
        run: |
          if [ "$RUNNER_OS" = Linux ]; then
            # The container has glibc 2.28, so the binary links against no later version.
            docker run --rm --user "$(id -u):$(id -g)" --workdir /source --env CARGO_HOME=/tmp/cargo \
              --volume "$PWD:/source" --volume "$(rustc --print sysroot):/opt/rust:ro" \
              "quay.io/pypa/manylinux_2_28_$(uname -m)" bash -c "export PATH=/opt/rust/bin:\$PATH; $BUILD"
          else
            bash -c "$BUILD"
          fi
      - name: Pack the command with its licences
        run: |
          mkdir -p archive/cinecoder release
          cp "target/cli/$TARGET/release/cinecoder" README.md LICENSE archive/cinecoder
          cp crate/data/README.txt archive/cinecoder/LICENSE-MovieLens.txt
          tar -czf "release/cinecoder-$TARGET.tar.gz" -C archive cinecoder
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.100"
          manylinux: "2_28"
          args: --release --manifest-path python/Cargo.toml --out release
      - uses: actions/upload-artifact@v7
        with:
          name: packages-${{ matrix.target }}
          path: release

  image:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v7
      - name: Build the image, and run it once
        run: |
          docker build --tag "cinecoder:$ARCHITECTURE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "cinecoder:$ARCHITECTURE" train --out model.safetensors
          docker save --output image.tar "cinecoder:$ARCHITECTURE"
      - uses: actions/upload-artifact@v7
        with:
          name: image-${{ matrix.architecture }}
          path: image.tar

  publish-image:
    if: github.ref_type == 'tag'
    needs: [build, image]
    runs-on: ubuntu-latest
    permissions:
      packages: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: image-*
      - name: Push both architectures under one name
        env:
          TOKEN: ${{ github.token }}
        run: |
          repository="ghcr.io/${GITHUB_REPOSITORY,,}"
          image="$repository:${GITHUB_REF_NAME#v}"
          echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          for architecture in amd64 arm64; do
            docker load --input "image-$architecture/image.tar"
            docker tag "cinecoder:$architecture" "$image-$architecture"
            docker push "$image-$architecture"
          done
          docker buildx imagetools create --tag "$image" --tag "$repository:latest" "$image-amd64" "$image-arm64"

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: packages-*
          path: release
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" release/* --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
