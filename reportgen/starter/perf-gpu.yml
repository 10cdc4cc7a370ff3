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
    timeout-minutes: 7200  # the most that GitHub allows; without this it ends a job after 6 hours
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
      - name: Measure, or go on from where an earlier attempt of this job stopped
        run: |
          out="$RUNNER_TOOL_CACHE/perfledger/$GITHUB_RUN_ID"  # a checkout does not clear this
          harness run "$STUDY" --out "$out" --resume
          cat "$out/summary.md" >> "$GITHUB_STEP_SUMMARY"
          harness keep "$out" --branch perfledger-results --push
          rm -r "$out"
