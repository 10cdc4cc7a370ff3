name: Measure on a GPU

on:
  workflow_dispatch:
    inputs:
      study:
        description: The study to measure
        default: studies/starter/study.yaml

permissions: {}

jobs:
  measure:
    runs-on: [self-hosted, linux]  # add the label of your GPU runner
    permissions:
      contents: write  # pushes to perfledger-results, which the next deploy shows
    env:
      STUDY: ${{ inputs.study }}
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: recursive
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install -r studies/requirements.txt
      - run: harness run "$STUDY" --out artifacts/gpu
      - run: cat artifacts/gpu/summary.md >> "$GITHUB_STEP_SUMMARY"
      - run: harness keep artifacts/gpu --branch perfledger-results --push
