name: Performance of a pull request

on: pull_request

permissions:
  contents: read

env:
  STUDY: examples/latent-walk/study.yaml

jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2  # the merge commit, and the base that it is measured against
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install ".[examples]"
      - run: harness run "$STUDY" --commits HEAD^..HEAD --out artifacts/pull-request
      - if: ${{ !cancelled() }}
        run: cat artifacts/pull-request/summary.md >> "$GITHUB_STEP_SUMMARY"
      - run: reportgen build --site-dir site
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site
      - run: harness verdict artifacts/pull-request --gate
      - run: reportgen check
