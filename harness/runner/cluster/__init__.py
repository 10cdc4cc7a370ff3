"""One result, measured in Slurm jobs."""
