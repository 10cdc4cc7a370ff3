name: Performance of a pull request

on: pull_request

permissions:
  contents: read

concurrency:  # so that an older run cannot have the comment's last word
  group: perf-pull-request-${{ github.ref }}
  cancel-in-progress: true

env:
  STUDIES: examples/painted-video/study.yaml  # paths or patterns, with spaces between

jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2  # the merge commit, and the base that it is measured against
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[examples]"
      - name: Measure each study against the base
        run: |
          for study in $STUDIES; do
            out="artifacts/pull-request/$(echo "$study" | tr / -)"
            mkdir -p "$out"
            harness run "$study" --against HEAD^ --out "$out" || true  # the gate judges a failure
          done
          harness summary artifacts/pull-request/* | tee -a "$GITHUB_STEP_SUMMARY" > artifacts/summary.md
      - uses: actions/upload-artifact@v7
        with:
          name: summary
          path: artifacts/summary.md
      - run: reportgen build --site-dir site
      - uses: actions/upload-artifact@v7
        with:
          name: site
          path: site
      - run: harness summary artifacts/pull-request/* --gate > /dev/null
      - run: reportgen check

  comment:  # the only job that can write, and never for a fork: that has the job summary
    needs: measure
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[examples]"
      - uses: actions/download-artifact@v8
        with:
          name: summary
      - run: harness comment summary.md --pull-request "$NUMBER"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
