"""What each reason means, and what to do about it. Every reason on a page leads here."""

from harness.present.reasons import by_outcome
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import REASONS


def page(site: Site) -> Page:
    return site.page(REASONS, "reasons.md", "Reasons", outcomes=by_outcome())
