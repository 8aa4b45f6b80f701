# The quick start with a recheck: when a drop is too close to call, only the cases that moved are run again.
name: evals
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: ./run-evals flipgate-results/
      - uses: actions/upload-artifact@v7
        with:
          name: flipgate-results
          path: flipgate-results/
          if-no-files-found: error
          overwrite: true

  screen: # a first look, which only asks whether a recheck is advised
    needs: eval
    if: github.event_name != 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: read # the base commit's config and floor
      actions: read # the baseline's artifact
    outputs:
      recheck: ${{ steps.screen.outputs.recheck }}
      baseline-sha: ${{ steps.screen.outputs.baseline-sha }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: flipgate-results
          path: flipgate-results/
      - uses: OWNER/flipgate@v0.1.0
        id: screen
        with:
          candidate: flipgate-results/
          comment: never
          fail-on: never
          override-label: ""
      - if: steps.screen.outputs.recheck == 'true'
        uses: actions/upload-artifact@v7
        with:
          name: recheck-ids
          path: ${{ steps.screen.outputs.recheck-ids }}
          if-no-files-found: error
          overwrite: true

  recheck:
    needs: screen
    if: needs.screen.outputs.recheck == 'true'
    runs-on: ubuntu-latest
    strategy:
      matrix:
        arm: [baseline, candidate]
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ matrix.arm == 'baseline' && needs.screen.outputs.baseline-sha || github.sha }}
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: recheck-ids
          path: flipgate-ids/
      # With any response cache turned off: a replayed recheck is incomplete.
      - name: Run the listed cases three times
        run: |
          for repeat in 1 2 3; do
            ./run-evals "flipgate-results/$repeat/" --only flipgate-ids/*.jsonl
          done
      - uses: actions/upload-artifact@v7
        with:
          name: rechecked-${{ matrix.arm }}
          path: flipgate-results/
          if-no-files-found: error
          overwrite: true

  gate: # the check to require
    needs: [eval, screen, recheck]
    if: always() # a skipped check would count as passed
    runs-on: ubuntu-latest
    permissions:
      contents: read # the base commit's config and floor
      actions: read # the baseline's artifact
      pull-requests: write # the comment
    env:
      RECHECKED: ${{ needs.screen.outputs.recheck }}
    steps:
      - name: Fail if an earlier job did not finish
        if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: flipgate-results
          path: flipgate-results/
      - if: env.RECHECKED == 'true'
        uses: actions/download-artifact@v8
        with:
          pattern: rechecked-*
          path: flipgate-recheck/
      - uses: OWNER/flipgate@v0.1.0
        if: ${{ !cancelled() }} # after a crashed eval too, so that the comment says so
        with:
          candidate: flipgate-results/
          # The baseline that was rechecked, even if main has uploaded a nearer one since.
          baseline-ref: ${{ env.RECHECKED == 'true' && needs.screen.outputs.baseline-sha || '' }}
          recheck-baseline: ${{ env.RECHECKED == 'true' && 'flipgate-recheck/rechecked-baseline' || '' }}
          recheck-candidate: ${{ env.RECHECKED == 'true' && 'flipgate-recheck/rechecked-candidate' || '' }}
          fail-on: ${{ github.event_name == 'push' && 'never' || 'block' }}
