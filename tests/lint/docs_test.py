"""The manual's links lead somewhere, its paths exist, its commands run, and its transcripts are true."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
INDEX = ROOT / "docs/README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
# Their commands need no file but `model.onnx`, for which the example stands in.
TASK_PAGES = ["optimize.md", "dump.md", "from-onnxsim.md", "contract.md", "files.md", "command.md"]
SOURCE_PATH = re.compile(r"(?<![\w/.-])(?:engine|solver|tools|tests|rules|examples|requirements)/[\w./-]*\w")
# A command that fails is followed by `$ echo $?` and its exit status.
TRANSCRIPT = re.compile(
    r"^\$ \S*shapewright (\w+ examples/.*)\n((?:[^`$].*\n)+)(?:\$ echo \$\?\n(\d)\n)?", re.MULTILINE
)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)
    assert [path for path in SOURCE_PATH.findall(text) if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("listing", [README, INDEX], ids=["readme", "index"])
def test_every_page_is_listed(listing):
    links = [f"({page.relative_to(listing.parent)})" for page in PAGES[1:] if page != listing]
    assert [link for link in links if link not in listing.read_text()] == []


@pytest.mark.parametrize(
    ("command", "output", "status"),
    [pytest.param(*found, id=found[0]) for page in PAGES for found in TRANSCRIPT.findall(page.read_text())],
)
def test_a_transcript_is_what_the_command_prints(shapewright, tmp_path, command, output, status):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    result = shapewright(*shlex.split(command), cwd=tmp_path, check=False)
    assert result.returncode == int(status or 0), result.stderr
    assert (result.stderr if status else result.stdout) == output


@pytest.mark.parametrize("page", TASK_PAGES)
def test_the_commands_of_a_task_run(shapewright, tmp_path, page):
    shapewright("infer", ROOT / "examples/rotate_half.swg", "-o", tmp_path / "model.onnx")
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)
    commands = [shlex.split(line, comments=True) for block in blocks for line in block.splitlines()]
    assert commands
    for program, *arguments in commands:
        assert program == "shapewright"
        shapewright(*arguments, cwd=tmp_path)
