site_name: perfledger
site_description: Measure inference optimizations, decide by one published rule, and publish the evidence.
site_url: !ENV [SITE_URL, "http://127.0.0.1:8000/"]
theme:
  name: material
  font: false
  icon:
    logo: material/speedometer
  features: [content.code.copy, navigation.instant, navigation.prune, navigation.sections, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      toggle: {icon: material/weather-sunny, name: Switch to light mode}
extra_css: [manual.css]
extra_javascript: [manual.js]
plugins:
  - search:
      pipeline: [trimmer]  # so that flags such as --against are no stop words
  - gen-files:
      scripts: [docs/.reference.py]
  - perfledger
markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Manual:
      - Getting started: start.md
      - tune.md
      - Compare two things:
          - ab.md
          - studies.md
          - grid.md
          - servers.md
          - gpu.md
          - import.md
          - recipes.md
      - Check the output:
          - quality.md
          - scores.md
          - sound.md
      - Judge changes:
          - gate.md
          - try.md
          - campaign.md
      - Share results:
          - publish.md
          - site.md
      - Reference:
          - reference/words.md
          - reference/commands.md
          - reference/study.md
          - reference/probe.md
          - reference/python.md
          - reference/reasons.md
          - reference/workloads.md
          - reference/outputs.md
          - reference/metrics.md
          - reference/tuning.md
          - reference/servers.md
          - reference/gpus.md
          - reference/commits.md
          - reference/imports.md
          - reference/site.md
          - reference/thresholds.md
          - reference/format.md
          - reference/limits.md
      - Background:
          - method.md
          - benchmarks.md
          - architecture.md
  - Results: performance/index.md
