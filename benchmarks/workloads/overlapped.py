"""Steps whose work is done elsewhere: in a thread, in a server, or in JAX's queue."""

import collections
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

JOB_S = 0.04


def job(step):
    time.sleep(JOB_S)
    return np.full(8, step)


def threaded(probe, *, ahead, host_s):
    """A thread makes each step's input, `ahead` steps early."""
    with ThreadPoolExecutor(1) as pool:
        jobs = collections.deque(pool.submit(job, step) for step in range(ahead))
        for step in probe.steps():
            jobs.append(pool.submit(job, step + ahead))
            made = jobs.popleft().result()
            time.sleep(host_s)
            probe.tensor("y", made)
        pool.shutdown(cancel_futures=True)


def answer(connection):
    while True:
        connection.send(job(connection.recv()))


def served(probe, *, ahead):
    """A server that uses none of our processor, as a remote one does."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=answer, args=(theirs,), daemon=True).start()
    for step in range(ahead):
        ours.send(step)
    for step in probe.steps():
        ours.send(step + ahead)
        probe.tensor("y", ours.recv())


def with_jax(probe, *, block):
    import jax

    matrix = jax.random.normal(jax.random.key(0), (768, 768)) / 768**0.5

    @jax.jit
    def power(scale):
        x = matrix * scale
        for _ in range(8):
            x = jax.numpy.tanh(x @ matrix)
        return x

    for step in probe.steps():
        product = power(1.0 + step)
        probe.tensor("y", product.block_until_ready() if block else product)
