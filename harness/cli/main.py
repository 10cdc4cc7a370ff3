"""The commands of `harness`. Each imports what it needs when it runs, so that `--help` answers at once."""

import gc

from harness.cli import ab, cluster, comment, compare, golden, import_, keep, profile, run, try_, tune, verdict
from harness.console import new_app, run_app

app = new_app("Measure a baseline and its candidates, and decide on each.")
app.command()(tune.tune)
app.command()(ab.ab)
app.command()(run.run)
app.command("try")(try_.try_)
app.command()(verdict.verdict)
app.command()(compare.compare)
app.command("import")(import_.import_)
app.command()(profile.profile)
app.command()(golden.golden)
app.command()(keep.keep)
app.command()(comment.summary)
app.command()(comment.comment)
app.command()(cluster.status)
app.command()(cluster.collect)
app.command()(cluster.cancel)


def main() -> None:
    gc.set_threshold(50_000)  # records are many, and hold no cycles to search for
    run_app(app)
