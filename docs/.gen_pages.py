"""Run by mkdocs-gen-files: adds the pages that perfledger generates from stored results."""

import reportgen

reportgen.generate()
