"""Runs a command in a fork of an interpreter that has imported it already. Importing is most of its cost."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["preloaded"])


def _run(program, arguments, folder, env, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, (name, mode) in enumerate((("in", os.O_RDONLY), ("out", os.O_WRONLY), ("err", os.O_WRONLY))):
        os.dup2(os.open(Path(streams, name), mode | os.O_APPEND), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.argv = [program, *arguments]
    runpy.run_module(program, run_name="__main__", alter_sys=True)


class Forked:
    def __init__(self, program, arguments, folder, env, stdin=""):
        self._folder = tempfile.TemporaryDirectory()
        for name, content in (("in", stdin), ("out", ""), ("err", "")):
            Path(self._folder.name, name).write_text(content)
        self._arguments = [str(argument) for argument in arguments]
        self._process = CONTEXT.Process(target=_run, args=(program, self._arguments, folder, env, self._folder.name))
        self._process.start()

    def printed(self, stream):
        return Path(self._folder.name, stream).read_text()

    def finish(self, timeout_s=600):
        """Kills it if it has not ended by then."""
        self._process.join(timeout_s)
        self._process.kill()
        self._process.join()
        with self._folder:
            code = self._process.exitcode
            return subprocess.CompletedProcess(self._arguments, code, self.printed("out"), self.printed("err"))
