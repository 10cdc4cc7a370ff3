name: Publish performance pages

on:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

env:
  STUDY: examples/smollm/study.yaml

jobs:
  publish:
    runs-on: ubuntu-latest
    permissions:
      contents: write  # pushes to perfledger-results and gh-pages
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install ".[examples]"
      # To publish another tool's numbers instead: harness import FILE --out artifacts/ci
      - run: harness run "$STUDY" --out artifacts/ci
      - run: harness keep artifacts/ci --branch perfledger-results --push
      - if: github.ref_type == 'branch'
        run: reportgen deploy dev --push
      - if: github.ref_type == 'tag'
        run: reportgen deploy "$GITHUB_REF_NAME" latest --push
