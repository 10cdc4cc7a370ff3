"""One module for each kind of output, with its comparator. A module is found by being here."""
