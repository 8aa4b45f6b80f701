name: evals
on:
  pull_request:
  push:
    branches: [main] # main's results are the baseline
permissions:
  contents: read
jobs:
  eval:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - run: ./run-evals flipgate-results/ # your eval, writing per-case results there
      - uses: actions/upload-artifact@v7
        with: { name: flipgate-results, path: flipgate-results/, overwrite: true }
  gate: # the check to require
    needs: eval
    if: always() # a skipped check would count as passed
    runs-on: ubuntu-latest
    permissions: { contents: read, actions: read, pull-requests: write }
    steps:
      - uses: actions/checkout@v7
        with: { persist-credentials: false }
      - uses: actions/download-artifact@v8
        with: { name: flipgate-results, path: flipgate-results/ }
      - uses: OWNER/flipgate@v0.1.0
        if: ${{ !cancelled() }} # after a crashed eval too, so that the comment says so
        with:
          candidate: flipgate-results/
          fail-on: ${{ github.event_name == 'push' && 'never' || 'block' }}
