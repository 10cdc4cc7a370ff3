site_name: Performance
theme:
  name: material
  font: false  # so that nothing loads from the network
  features: [navigation.prune, navigation.top, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      toggle: {icon: material/weather-sunny, name: Switch to light mode}
plugins:
  - search
  - perfledger
nav:
  - Home: index.md
  - Performance: performance/index.md
