# For a tag: builds every package, runs each on its platform, and publishes them with provenance.
# npm and PyPI must name this workflow and the environment `release` as a trusted publisher of each package.
# npm allows that only for a package that exists, so publish each name's first version by hand, from the artifact `dist`.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        make:
          - functions-x86_64 node-library
          - functions-arm64
          - platform-x86_64-unknown-linux-gnu
          - platform-aarch64-unknown-linux-gnu
          - platform-x86_64-apple-darwin
          - platform-aarch64-apple-darwin
        os: [ubuntu-24.04]
        include:
          - { make: windows, os: windows-2025 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      # The command embeds template.yaml through a link, which git on Windows would check out as text.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: runner.os == 'Windows'
        run: choco install --yes make nasm && pip install maturin==1.17.3 && echo 'C:\Program Files\NASM' >> "$GITHUB_PATH"
      - run: rustup update stable
      - run: make ${{ matrix.make }}
      - run: mkdir -p parts/target && for part in dist target/commands target/lambda-*; do [ ! -e "$part" ] || cp -r "$part" "parts/$part"; done
      - uses: actions/upload-artifact@v4
        with:
          name: part-${{ strategy.job-index }}
          path: parts
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          pattern: part-*
          merge-multiple: true
      - run: make pack
      - name: The tag names this version
        run: test -f "dist/typestamp-cli-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  test:
    needs: pack
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - if: runner.os == 'Windows'
        run: choco install --yes make
      - run: make test-dist PYTHON=python

  publish:
    needs: test
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/setup-node@v5
        with:
          # Its npm can publish without a token.
          node-version: 24
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/SHA256SUMS
      - name: Publish to npm, each package after those that it depends on
        run: |
          version="${GITHUB_REF_NAME#v}"
          for package in dist/typestamp-cli-*-*-"$version".tgz dist/typestamp{,-cli,-cdk}-"$version".tgz; do
            # So that a run which failed halfway can be repeated.
            npm view "$(basename "$package" "-$version.tgz")@$version" version 2>/dev/null | grep -q . ||
              npm publish --provenance --access public "./$package"
          done
      - run: mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
          skip-existing: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" dist/*
        env:
          GH_TOKEN: ${{ github.token }}
