"""The HTML report in headless Chromium. With SHAPEWRIGHT_SCREENSHOTS=FOLDER, pictures of it go there."""

import itertools
import json
import os
import re
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.ops.text_graph import write_graph
from tests.report.dump_fixtures import EXAMPLE, ODD_NAMES, dumped, write_odd_model
from tools.bench.report import BROWSER, large_model
from tools.fuzz.judge import evaluate
from tools.fuzz.runtime import open_session, with_every_output

pytestmark = pytest.mark.skipif(not BROWSER, reason="no chromium-headless-shell or chromium")
LAPTOP = {"width": 1366, "height": 720}
VIEWS = ["Overview", "Slices", "Steps", "Graph"]

# Draws the view at each address, and lists those in which a card lies on another or outside its sheet.
BADLY_DRAWN = """addresses => addresses.filter(address => {
  history.replaceState(null, "", address);
  refresh();
  return [...document.querySelectorAll(".sheet")].some(sheet => {
    const frame = sheet.getBoundingClientRect();
    const cards = [...sheet.querySelectorAll(".card")].map(card => card.getBoundingClientRect());
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const isInside = a => a.left >= frame.left && a.right <= frame.right + 1;
    return cards.some(a => !isInside(a) || cards.some(b => a !== b && meet(a, b)));
  });
})"""

# For each element with text of its own: the text, its colour, and the nearest background behind it.
COLOURS = """() => [...document.querySelectorAll("header *, main *")]
  .filter(e => e.checkVisibility() && !e.disabled && [...e.childNodes].some(n => n.data?.trim()))
  .map(e => {
    let behind = e;
    while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
    return [e.textContent, getComputedStyle(e).color, getComputedStyle(behind).backgroundColor];
  })"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def report(browser, shapewright, tmp_path):
    """Opens a model's report. Any message on the console, and any request, fails the test."""
    page = browser.new_page(viewport=LAPTOP, offline=True)
    path, faults = tmp_path / "report.html", []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def show(model, *flags, against=None):
        if against:
            shapewright("verify", model, against, "--report", path, check=False)
        else:
            shapewright("dump", model, "-o", path, *flags)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert faults == []


def go(page, view):
    page.click(f"#tabs >> text={view}")
    expect(page.locator("#tabs [aria-current]")).to_contain_text(view)


def find(page, query, name):
    page.keyboard.press("/")
    page.keyboard.insert_text(query)
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text(name)


def type_sizes(page, sizes):
    for name, size in sizes.items():
        page.get_by_label(name, exact=True).fill(str(size))
    page.keyboard.press("Enter")


def test_a_corpus_model_is_searched_stepped_through_and_given_sizes(
    report, shapewright, shared, score, tmp_path
):
    source = shared / "corpus/onnx/gpt2_past.onnx"
    model, spec = onnx.load(source), json.loads(source.with_suffix(".json").read_text())
    page = report(source)

    shapewright("optimize", source, "-o", tmp_path / "out.onnx")
    was, now = (score.score_model(source, path) for path in (source, tmp_path / "out.onnx"))
    counts = [
        f"{getattr(was, key)} → {getattr(now, key)}" for key in ("nodes", "shape_nodes", "dynamic_slices")
    ]
    assert page.locator(".figure").all_inner_texts()[:3] == counts

    go(page, "Steps")
    steps = dumped(shapewright, source, "--rewrites")["steps"]
    rule = page.inner_text("h2")
    while sum(step["rule"] == rule for step in steps) < 2:
        page.keyboard.press("]")
        expect(page.locator("h2")).not_to_have_text(rule)
        rule = page.inner_text("h2")
    first, second = [step["step"] for step in steps if step["rule"] == rule][:2]
    for key, number in [("j", second), ("k", first), ("ArrowRight", second), ("ArrowLeft", first)]:
        page.keyboard.press(key)
        expect(page.locator(".where")).to_contain_text(f"step {number} of the run")
    page.keyboard.press("]")
    expect(page.locator("h2")).not_to_have_text(rule)

    sizes = spec["bindings"][0]
    type_sizes(page, sizes)
    expect(page.locator("#size-status")).to_contain_text("✓")
    arrays = open_session(with_every_output(model))(score.feeds(model, spec, sizes))
    for node in [node for node in model.graph.node if node.op_type in ("Slice", "Softmax", "Reshape")][::6]:
        find(page, node.name, node.output[0])
        array = arrays[node.output[0]]
        expect(page.locator(".heading .type")).to_have_text(f"{array.dtype}{list(array.shape)}")


@pytest.mark.parametrize("name", ["swin", "streaming_loop"])
def test_pictures_have_no_card_on_another(report, shared, name):
    page = report(shared / f"corpus/onnx/{name}.onnx")
    addresses = page.evaluate(
        "[steps.map(step => `#step/${step.number}`), [...original.tensors.keys()].map(id => `#tensor/${id}`)]"
    )
    page.evaluate("depth = 2")
    sample = [address for kind in addresses for address in kind[:: len(kind) // 15 + 1]]
    assert page.evaluate(BADLY_DRAWN, sample) == []


def test_sizes_are_evaluated_as_python_does(report, shapewright, tmp_path):
    body = """
        n = Shape(x, end=1); m = Shape(x, start=1)
        less = Sub(n, m); half = Div(less, [2]); rest = Mod(less, [3])
        area = Mul(n, m); large = Sub(area, [1]); least = Min(n, m); same = Equal(n, m)
        either = Where(same, half, rest)
        y = Concat(half, rest, large, least, either, axis=0)
    """
    source = write_graph(tmp_path, "x: float32[n, m]", body)
    formulas = dumped(shapewright, source)["graph"]["outputs"][0]["contents"]
    page = report(source, "--around", "y")
    for n, m in [(0, 0), (2, 9), (9, 2), (0, 1), (2**31 - 1, 2**31 - 3)]:
        type_sizes(page, {"n": n, "m": m})
        wanted = [evaluate(formula, {"n": n, "m": m}) for formula in formulas]
        assert wanted[1:3] == [(n - m) % 3, n * m - 1]
        expect(page.locator(".centre .value").first).to_have_text(f"= {wanted}")


def test_sizes_that_the_model_cannot_have_are_said_to_be_so(report):
    page = report(EXAMPLE)
    broken, wrong = "requires seq <= 512", "whole number"
    statuses = {"513": broken, "-1": wrong, "2.5": wrong, "1,024": broken, " 5_12 ": "✓", "": "Type numbers"}
    for text, status in statuses.items():
        type_sizes(page, {"seq": text})
        expect(page.locator("#size-status")).to_contain_text(status)


def test_the_slice_table_has_each_kind_with_its_reason(report, tmp_path):
    body = """
        n = Shape(x, start=1, end=2); last = Sub(n, [1])
        tail = Slice(x, last, n, [1])
        rows = Slice(table, [0], n, [0])
        some = Slice(x, [0], end, [2])
        whole = Slice(x, [0], n, [1])
        y = SequenceConstruct(tail, rows, some, whole)
    """
    page = report(write_graph(tmp_path, "x: float32[b, n, 4], table: float32[99], end: int64[1]", body))
    go(page, "Slices")
    rows = [
        [cell.split("\n")[0] for cell in row.locator("td").all_inner_texts()]
        for row in page.locator("tbody tr").all()
    ]
    assert [row[:4] for row in rows] == [
        ["some", "x[:, :, :end_at0]", "x[:, :, :end_at0]", "run-time"],
        ["rows", "table[:n]", "table[:n]", "symbolic"],
        ["tail", "x[:, n - 1:n, :]", "x[:, -1:, :]", "constant"],
        ["whole", "x[:, :n, :]", "–", "gone"],  # noqa: RUF001
    ]
    for row, reason in zip(
        rows, ["element 0 of 'end'", "changes with n", "proved", "drop-whole-slice"], strict=True
    ):
        assert reason in row[4]
    page.click(".filters >> text=symbolic")
    expect(page.locator("tbody tr")).to_have_count(1)


def test_an_offer_is_a_flag_that_does_what_it_says(report, tmp_path):
    source = write_graph(tmp_path, "x: float32[n]", "n = Shape(x)\nend = Sub(n, [3])\ny = Slice(x, [0], end)")
    page = report(source)
    assert page.locator(".figure").all_inner_texts()[2] == "1 → 1"
    fact = re.fullmatch("--assume '(.*)'", page.locator(".copyable code").first.inner_text())[1]
    assert report(source, "--assume", fact).locator(".figure").all_inner_texts()[2] == "1 → 0"


def test_a_dimension_is_followed_to_its_source(report, tmp_path):
    body = "joined = Concat(a, b, axis=0)\nsame = Neg(joined)\ny = Tile(same, [2])"
    page = report(write_graph(tmp_path, "a: float32[n], b: float32[m]", body), "--around", "y")
    page.click(".heading .size")
    assert page.locator(".chain .term").all_inner_texts()[:2] == ["2 * m + 2 * n", "m + n"]
    assert page.locator(".chain b").all_inner_texts() == ["Tile", "Concat"]
    page.click("#trace >> text=axis 0 of input 'b'")
    expect(page.locator("h2")).to_have_text("b")
    page.go_back()
    expect(page.locator("h2")).to_have_text("y")


def test_a_tensor_shows_both_graphs_and_the_rules_that_nearly_matched(report, tmp_path):
    body = "n = Shape(x)\nlast = Sub(n, [1])\ny = Slice(x, [0], last)"
    page = report(write_graph(tmp_path, "x: float32[n]", body), "--why-not", "y")
    before, after = page.locator("figure").all()
    assert sorted(before.locator(".card.removed b").all_inner_texts()) == ["Shape", "Sub"]
    assert after.locator(".card b").all_inner_texts() == ["Slice", "input"]
    assert after.locator(".details").inner_text() == "[:-1]"
    expect(page.locator("li", has_text="drop-whole-slice")).to_contain_text("That is false at n = ")


@pytest.mark.parametrize(
    ("body", "verdict", "centres"),
    [
        ("e = Exp(x); a = Div(e, 2.0); y = Tanh(a)", "they part at 'a'", ["Mul", "Div"]),
        ("f = Exp(x); b = Mul(f, 2.0); y = Tanh(b)", "equal at all sizes", ["Tanh", "Tanh"]),
        ("a = Reshape(x, [5]); y = Reshape(a, [3])", "the second model fails", ["Tanh", "Reshape"]),
    ],
)
def test_the_page_of_verify_opens_where_the_graphs_part(report, tmp_path, body, verdict, centres):
    first = write_graph(tmp_path, "x: float32[n]", "e = Exp(x); a = Mul(e, 2.0); y = Tanh(a)")
    page = report(first.rename(tmp_path / "<b>a.swg"), against=write_graph(tmp_path, "x: float32[n]", body))
    assert verdict in page.inner_text(".outcome")
    assert page.locator(".card.centre b").all_inner_texts() == centres
    assert page.locator("figcaption").first.inner_text() == "First: <b>a.swg"
    find(page, "x", "x")


def test_odd_names_stay_text(report, tmp_path):
    page = report(write_odd_model(tmp_path / "<b>odd.onnx"))
    assert page.inner_text("h1") == "<b>odd.onnx"
    for view in VIEWS:
        go(page, view)
    for shown in ODD_NAMES.values():
        find(page, shown, shown)
        page.click(".heading .size")
    assert page.evaluate("[window.broken, document.scripts.length, document.images.length]") == [None, 2, 0]


def test_a_model_with_nothing_to_show_has_all_views(report, tmp_path):
    page = report(write_graph(tmp_path, "y: float32[2]", ""))
    for view in VIEWS:
        go(page, view)
        page.keyboard.press("j")
        assert page.inner_text("main").strip()


def luminance(colour):
    """As WCAG 2 defines it."""
    channels = [int(part) / 255 for part in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_all_text_is_legible_and_fits_a_laptop_in_light_and_dark(report):
    page = report(EXAMPLE)
    type_sizes(page, {"batch": 2})
    for scheme, view in itertools.product(["light", "dark"], VIEWS):
        page.emulate_media(color_scheme=scheme)
        go(page, view)
        if folder := os.environ.get("SHAPEWRIGHT_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{view}-{scheme}.png")
        assert page.eval_on_selector_all(
            "html, .page", "all => all.every(e => e.scrollWidth <= e.clientWidth)"
        )
        for text, colour, background in page.evaluate(COLOURS):
            ink, paper = luminance(colour) + 0.05, luminance(background) + 0.05
            assert (paper / ink if scheme == "light" else ink / paper) >= 4.5, (scheme, view, text)


def test_a_large_model_puts_few_elements_in_the_page(report, tmp_path):
    (tmp_path / "large.swg").write_text(large_model(10_000))
    page = report(tmp_path / "large.swg")
    assert page.inner_text(".figure").startswith("10,000 → ")
    for view in VIEWS:
        go(page, view)
        assert page.locator("*").count() < 3000
    find(page, "rotated499", "rotated499")
