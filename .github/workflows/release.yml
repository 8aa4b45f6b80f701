# Releases the version in src/flipgate/version.py. docs/releasing.md explains the steps.
name: release
on:
  workflow_dispatch:
permissions:
  contents: read
concurrency: release
jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      tag: ${{ steps.names.outputs.tag }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          fetch-depth: 0
      - name: Name the release, and refuse one that exists
        id: names
        run: |
          tag=v$(python3 -c 'import runpy; print(runpy.run_path("src/flipgate/version.py")["__version__"])')
          if git rev-parse --quiet --verify "refs/tags/$tag"; then
            echo "::error::$tag is already released. Raise the version in src/flipgate/version.py."
            exit 1
          fi
          printf 'tag=%s\nimage=ghcr.io/%s\n' "$tag" "${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml
    permissions:
      contents: read # the checkout
      actions: read # the actions' test of themselves

  image:
    needs: [version, ci]
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read # the checkout
      packages: write # the image
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build, try and push the image for this architecture
        run: |
          docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
          docker run --rm --volume "$PWD/examples/results:/results" "$IMAGE" \
            compare /results/baseline.jsonl /results/pass.jsonl
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$IMAGE"
        env:
          GH_TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.tag }}-${{ runner.arch }}

  publish:
    needs: [version, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write # the tag and the release
      packages: write # the image for both architectures
    env:
      IMAGE: ${{ needs.version.outputs.image }}
      TAG: ${{ needs.version.outputs.tag }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Build the wheel and the source archive
        run: pipx run build
      - name: Join the images, and point the action at them
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$TAG" "$IMAGE:$TAG-X64" "$IMAGE:$TAG-ARM64"
          digest=$(docker buildx imagetools inspect "$IMAGE:$TAG" --format '{{json .Manifest}}' | jq --raw-output .digest)
          docker logout ghcr.io
          if ! docker pull "$IMAGE@$digest"; then
            echo "::error::Users could not pull $IMAGE. Make the package public, and re-run this job."
            exit 1
          fi
          .ci/point-action action.yml "$IMAGE@$digest"
        env:
          GH_TOKEN: ${{ github.token }}
      # Only the tag has this commit: the branch goes on building its Dockerfile.
      - name: Tag and publish
        run: |
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Release $TAG" action.yml
          git tag "$TAG"
          gh auth setup-git
          git push origin "refs/tags/$TAG"
          gh release create "$TAG" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
