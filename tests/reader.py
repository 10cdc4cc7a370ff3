"""Pages as a reader sees them."""

import html
import json
import re

from reportgen.catalogue.reading import read_catalogue
from reportgen.pages.page import Site
from reportgen.site.builder import read_request
from reportgen.site.section import all_pages


def pages(folder, cache=None):
    request = read_request(folder)
    catalogue = read_catalogue([*request.options.results, *request.options.artifacts], folder, cache)
    site = Site(catalogue, request.options, cache=cache) if cache else Site(catalogue, request.options)
    return {page.path: page.content for page in all_pages(site)}


def source(made, ending):
    """Of the one page whose path ends so."""
    [content] = [content for path, content in made.items() if re.search(f"{ending}$", path)]
    return content


def words(markup):
    markup = re.sub(r'</?(code|strong|a)\b[^>]*>|<p class="pl-search".*?</p>', "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def reading(made, ending):
    return words(source(made, ending))


def card(made):
    return source(made, "models/[^/]+/index.md")


def commands(markup):
    """What each Copy button gives, with its language."""
    found = re.findall(r'data-language="(\w+)"><pre[^>]*>(.*?)</pre>', markup)
    return [(language, html.unescape(text)) for language, text in found]


def rows(markup):
    """Of the first table."""
    lines = re.findall(r"<tr>(.*?)</tr>", markup.partition("</table>")[0], re.DOTALL)
    head, *body = ([words(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", line)] for line in lines)
    return [dict(zip(head, row, strict=True)) for row in body]


def charts(markup):
    """By title: its figure, its table's rows and its caption."""
    found = {}
    for figure in re.findall(r"<figure.*?</figure>", markup, re.DOTALL):
        title, caption = map(words, re.search(r"<strong>(.*?)</strong>(.*?)</figcaption>", figure).groups())
        found[title.rstrip(".")] = json.loads(re.search(r"data-figure='([^']*)'", figure)[1]), rows(figure), caption
    return found
