"""Built-in workloads. They run in the user's interpreter, and import nothing of ours from outside this folder."""
