"""The stored format: typed, versioned, and readable without torch."""
