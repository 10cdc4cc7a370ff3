"""Our speedups beside a bare loop's, for changes that move work out of the step. It takes 18 minutes."""

from bare import compare
from workloads.overlapped import JOB_S


def main():
    compare("compiled:generate", {"compile": False}, {"torch.compile": {"compile": True}}, 2, 100, rounds=10)
    compare("overlapped:with_jax", {"block": True}, {"JAX without block_until_ready": {"block": False}}, 2, 30)
    compare("overlapped:threaded", {"ahead": 0, "host_s": 0}, {"prefetch, nothing to overlap": {"ahead": 2}}, 2, 30)
    compare("overlapped:threaded", {"ahead": 0, "host_s": JOB_S / 2}, {"prefetch, real overlap": {"ahead": 2}}, 2, 30)
    compare("overlapped:served", {"ahead": 0}, {"requests sent ahead": {"ahead": 2}}, 2, 30)


if __name__ == "__main__":
    main()
