"""From a comparison to findings, and from those to a status."""
