"""The last thing written to a result."""

from harness.analysis.acceptance import summary_markdown
from harness.analysis.decide import decide
from harness.records.store import Store, write_atomically
from harness.records.verdict import Decision


def conclude(store: Store) -> Decision:
    """Decides, and stores the verdict and the summary."""
    result = store.load()
    decision = decide(result)
    write_atomically(store.folder / "summary.md", summary_markdown(result.manifest, decision))
    store.save(decision)
    return decision
