"""The manual's links resolve, and its commands and options exist."""

import re
from itertools import pairwise
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from pssp_opt.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "dashboards/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
parametrize_pages = pytest.mark.parametrize(
    "page", PAGES, ids=lambda page: str(page.relative_to(ROOT))
)


def parse_blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def list_anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    tokens = parse_blocks(page)
    return {
        re.sub(r"[^\w -]", "", "".join(part.content for part in text.children))
        .lower()
        .replace(" ", "-")
        for opening, text in pairwise(tokens)
        if opening.type == "heading_open"
    }


def find_broken_links(page):
    spans = [span for block in parse_blocks(page) for span in block.children or []]
    links = [link for span in spans if (link := span.attrGet("href") or span.attrGet("src"))]
    for link in (link for link in links if "://" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in list_anchors(target)):
            yield link


def find_unknown_arguments(page):
    """Yield the commands and options in a page's shell examples that pssp-opt does not have."""
    text = "".join(block.content for block in parse_blocks(page) if block.type == "fence")
    for line in re.findall(r"^(?:\$ )?pssp-opt ([^#|\n]*)", text.replace("\\\n", ""), re.MULTILINE):
        command, words = typer.main.get_command(app), line.split()
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        if hasattr(command, "commands"):
            yield from (word for word in words[:1] if word != "--help")
            continue
        known = {"--help", *(name for option in command.params for name in option.opts)}
        yield from (w for w in words if w.startswith("--") and w.partition("=")[0] not in known)


@parametrize_pages
def test_every_link_resolves(page):
    assert list(find_broken_links(page)) == []


@parametrize_pages
def test_every_example_uses_existing_commands_and_options(page):
    assert list(find_unknown_arguments(page)) == []


def test_checks_detect_broken_links_and_unknown_arguments(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `team's` page\n[a](#a-teams-page) [b](page.md#gone) ![c](gone.png)\n"
        "```sh\n# gone\npssp-opt run x --trials 3 \\\n  --tries=3\npssp-opt data open x\n```\n"
    )
    assert list(find_broken_links(page)) == ["page.md#gone", "gone.png"]
    assert list(find_unknown_arguments(page)) == ["--tries=3", "open"]
