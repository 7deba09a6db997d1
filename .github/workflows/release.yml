# A tag such as v0.1.0 makes a draft release, with the binaries and the entry for the ACP registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        # The platforms have the registry's names. An older Linux gives binaries that run on more systems.
        include:
          - { platform: linux-x86_64, os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { platform: linux-aarch64, os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { platform: darwin-aarch64, os: macos-latest, target: aarch64-apple-darwin }
          - { platform: darwin-x86_64, os: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: windows-x86_64, os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep the line endings of the embedded profiles
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable install --locked --path . --target "$TARGET" --root built
      - name: Smoke-test the binary
        run: |
          test "$(built/bin/acp-wrap --version)" = "acp-wrap ${GITHUB_REF_NAME#v}"
          built/bin/acp-wrap check --profile aider
      - name: Pack
        run: |
          cp README.md CHANGELOG.md LICENSE built/bin
          cd built/bin
          ./acp-wrap man > acp-wrap.1
          case $PLATFORM in
            windows-*) 7z a "../../acp-wrap-$PLATFORM.zip" ./* ;;
            *) tar -czf "../../acp-wrap-$PLATFORM.tar.gz" -- * ;;
          esac
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: acp-wrap-${{ matrix.platform }}.*
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: assets
          merge-multiple: true
      - name: Make the registry entry
        run: |
          python3 .github/registry/make_entry.py "$GITHUB_REPOSITORY" assets
          cp .github/registry/aider/icon.svg assets
          pipx run check-jsonschema assets/agent.json \
            --schemafile https://cdn.agentclientprotocol.com/registry/v1/latest/agent.schema.json
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd assets && sha256sum acp-wrap-* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" assets/* --draft --verify-tag --notes-file CHANGELOG.md
