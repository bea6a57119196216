name: Action

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  examples:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - name: The repaired examples pass
        uses: ./
        with:
          paths: examples/repaired
          changed-since: none
          config-from: none

      - name: Audit the flawed examples
        id: flawed
        continue-on-error: true
        uses: ./
        with:
          paths: examples/flawed
          changed-since: none
          config-from: none
          cache: "false"

      - name: The flawed examples fail
        env:
          OUTCOME: ${{ steps.flawed.outcome }}
          STATUS: ${{ steps.flawed.outputs.status }}
        run: test "$OUTCOME $STATUS" = "failure failed"
