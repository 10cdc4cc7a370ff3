"""A server's answers to the prompts that have a truth. Without a scorer, one is right if it is the truth itself."""

from harness.quality.comparator import Comparator
from harness.quality.produced import Produced
from harness.quality.scorers import ANSWERS, against_truths, with_truths
from harness.records.quality import OutputComparison

NAME = "accuracy"


class Answers(Comparator):
    kind = "answers"
    needs_reference = False

    def names(self, produced: Produced) -> list[str]:
        scored = any(scorer.output_of(produced) == ANSWERS for scorer in self.options.scorers)
        return [NAME] if produced.outputs.answers and not scored else []

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        own, given = with_truths(ANSWERS, reference, [candidate])
        return against_truths(
            name,
            ANSWERS,
            reference,
            candidate,
            [[text["value"]] for text, _ in own],
            [[text["value"]] for text, _ in given],
        )
