# Pushing a tag such as v0.1.0 publishes the image and the chart to a registry, and the binaries as a release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ secrets.REGISTRY_USER || github.actor }}
  REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.check.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag, the crate and the chart agree
        id: check
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/tranche/Chart.yaml
          grep -Fx "appVersion: \"$version\"" charts/tranche/Chart.yaml
          printf 'version=%s\n' "$version" >>"$GITHUB_OUTPUT"

  build:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
          - {runner: macos-14, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ vars.REGISTRY }}/tranche:${{ needs.version.outputs.version }}-${{ matrix.platform }}
      ARCHIVE: tranche-${{ needs.version.outputs.version }}-${{ matrix.platform }}.tar.gz
    steps:
      - uses: actions/checkout@v4
      - name: Build the image, and take the static binary out of it
        if: runner.os == 'Linux'
        run: |
          docker build --tag "$IMAGE" .
          mkdir dist
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/tranche" dist/tranche
      - name: Build the binary
        if: runner.os == 'macOS'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --locked --release
          mkdir dist
          cp target/release/tranche dist/tranche
      - name: Run an example with it, and pack it
        run: |
          dist/tranche run examples/settlement-sqlite.yaml
          ln -s tranche dist/kubectl-tranche
          ln -s tranche dist/kubectl_complete-tranche
          cp LICENSE dist/
          tar -czf "$ARCHIVE" -C dist .
      - name: Push the image
        if: runner.os == 'Linux'
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          docker push "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the images under one tag
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          docker buildx imagetools create --tag "$REGISTRY/tranche:$VERSION" "$REGISTRY/tranche:$VERSION"-linux-{amd64,arm64}
      - name: Push the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = env(REGISTRY) + "/tranche"' charts/tranche/values.yaml
          helm package charts/tranche --destination dist
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          helm push "dist/tranche-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Publish the release
        run: |
          cp crds/batchjobs.yaml integrations/batchjob.schema.json dist/
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
