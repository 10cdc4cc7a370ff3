"""Reading, scoring and showing sound."""
