"""From runs to samples, figures and the deltas between two arms."""
