"""Built-in workloads. Like any workload, they are loaded by path and import nothing of ours."""
