name: ci
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  all-checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - run: sudo env "PATH=$PATH" CI=true bash .ci/run

  # What a newcomer runs, with no root and no extra tools, on a newer Python than the image's.
  fresh-machine:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.14"
      - run: make demo test

  # Both actions as a user gets them, built and run by GitHub's own runner.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read # the checkout
      actions: read # the baseline and the history
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./run
        with:
          command: cp examples/results/baseline.jsonl "$FLIPGATE_OUTPUT"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: flipgate-run
          path: downloaded-run/
      # Only a fault fails this, since a change to the example is no regression.
      - uses: ./
        with:
          run: downloaded-run/
          comment: never
          override-label: ""
          fail-on: never
      - id: floor
        uses: ./
        with:
          command: floor
          runs: |
            examples/results/baseline.jsonl
            examples/results/baseline-rerun.jsonl
      - id: pass
        uses: ./
        with:
          name: pass
          baseline: examples/results/baseline.jsonl
          candidate: examples/results/pass.jsonl
          config-from: workspace
          comment: never
          override-label: ""
      - id: warn
        uses: ./
        with:
          name: warn
          baseline: examples/results/baseline.jsonl
          candidate: examples/results/warn.jsonl
          config-from: workspace
          comment: never
          override-label: ""
      - id: block
        uses: ./
        continue-on-error: true
        with:
          name: block
          baseline: examples/results/baseline.jsonl
          candidate: examples/results/block.jsonl
          config-from: workspace
          comment: never
          override-label: ""
      - name: Check the verdicts, and that the block failed its step
        run: test "$SEEN" = "pass warn block 62 18 failure"
        env:
          SEEN: >-
            ${{ steps.pass.outputs.verdict }} ${{ steps.warn.outputs.verdict }} ${{ steps.block.outputs.verdict }}
            ${{ steps.block.outputs.worse }} ${{ steps.block.outputs.better }} ${{ steps.block.outcome }}
