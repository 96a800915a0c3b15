"""The manual's links lead somewhere, its paths exist, and its transcripts are what the command prints."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCE_PATH = re.compile(r"(?<![\w/.-])(?:engine|solver|tools|tests|rules|examples|requirements)/[\w./-]*\w")
TRANSCRIPT = re.compile(r"^\$ \S*shapewright (\w+ examples/.*)\n((?:[^`].*\n)+)", re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)
    assert [path for path in SOURCE_PATH.findall(text) if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize(
    ("command", "output"), [found for page in PAGES for found in TRANSCRIPT.findall(page.read_text())]
)
def test_a_transcript_is_what_the_command_prints(shapewright, tmp_path, command, output):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    assert shapewright(*shlex.split(command), cwd=tmp_path).stdout == output
