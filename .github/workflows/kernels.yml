# Runs the action of action.yml on the example's kernels.
name: Kernels
on: [push, pull_request]
permissions:
  contents: read
jobs:
  testbed:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          folder: examples/kernels
          flags: --seeds 3
