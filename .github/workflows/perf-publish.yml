# In the repository's settings, set the source of Pages to "GitHub Actions", and let tags deploy to github-pages.
name: Publish performance pages

on:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

env:
  STUDIES: examples/painted-video/study.yaml  # paths or patterns, with spaces between

jobs:
  measure:
    runs-on: ubuntu-latest
    permissions:
      contents: write  # pushes to perfledger-results and gh-pages
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # for the last published commit, and the order of all
          submodules: recursive
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[examples]"
      - name: Measure against the last published commit, so that History can mark a regression
        if: github.ref_type == 'branch'
        run: |
          base=$(reportgen published dev)
          if [ -n "$base" ] && [ "$base" != "$GITHUB_SHA" ] && git merge-base --is-ancestor "$base" HEAD; then
            for study in $STUDIES; do
              harness run "$study" --against "$base" || true  # the old commit may be the one that fails
            done
          fi
      # To publish another tool's numbers instead: harness import FILE
      - name: Measure each study's candidates
        run: for study in $STUDIES; do harness run "$study"; done
      - run: harness keep artifacts --branch perfledger-results --push
      - if: github.ref_type == 'branch'
        run: reportgen deploy dev --push
      - if: github.ref_type == 'tag'
        run: reportgen deploy "$GITHUB_REF_NAME" latest --push

  pages:  # a push with GITHUB_TOKEN starts no Pages build, and aliases are links, which only this route follows
    needs: measure
    runs-on: ubuntu-latest
    concurrency: perf-pages  # one at a time, each with the branch as it is by then
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: gh-pages
          persist-credentials: false
      - uses: actions/upload-pages-artifact@v5
        with:
          path: .
      - id: deployment
        uses: actions/deploy-pages@v5
