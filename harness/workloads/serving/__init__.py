"""The workload of a server: its life cycle, and the load on it. It runs in the harness's own interpreter."""
