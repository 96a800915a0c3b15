"""The built-in rules as text, and their mutants."""

import ast
import copy
import re
from pathlib import Path

HEADER = "shapewright rules 1\n"
ALL_FILES = sorted((Path(__file__).resolve().parents[2] / "rules").glob("*.rules"))
FILES = [path for path in ALL_FILES if path.read_text().startswith(HEADER)]


def rules_in(files):
    return {
        block.split()[0]: "rule " + block for path in files for block in path.read_text().split("\nrule ")[1:]
    }


RULES = rules_in(FILES)
# The parameters of a new op that must be names from the pattern, by their position from the end.
NAMES_ONLY = {"Transpose": (1, 2), "Concat": (1,), "Pad": (1,), "TopK": (1,), "Split": (1,)}


def changed(tree, node, replacement):
    """The text of `tree` with `replacement` in the place of `node`."""
    return ast.unparse(copy.deepcopy(tree, {id(node): replacement}))


def off_by_one(node):
    return [ast.BinOp(node, sign, ast.Constant(1)) for sign in (ast.Add(), ast.Sub())]


def weakened(condition):
    """Each way to drop one part of a condition, or to move one of its bounds by one."""
    yield "1"
    for node in ast.walk(condition):
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            yield from (changed(condition, part, ast.Constant(1)) for part in node.values)
        if not isinstance(node, ast.Compare):
            continue
        sides = [node.left, *node.comparators]
        for index, sign in enumerate(node.ops):
            side = sides[0] if index == 0 else sides[index + 1]
            more, less = off_by_one(side)
            is_lesser = isinstance(sign, ast.Lt | ast.LtE) == (index == 0)
            if isinstance(sign, ast.Eq):
                yield changed(condition, node, ast.Compare(less, [ast.LtE(), ast.LtE()], [sides[1], more]))
            elif isinstance(sign, ast.NotEq):
                yield changed(condition, side, more)
            else:
                yield changed(condition, side, less if is_lesser else more)


def miscomputed(replacement):
    """Each way to make a new op's parameter wrong by one, or to swap or leave out what is only a name."""
    for call in ast.walk(replacement):
        op = call.func.id if isinstance(call, ast.Call) else ""
        if op == "Concat":
            for index in range(len(call.args) - 2):
                swapped = [*call.args]
                swapped[index : index + 2] = reversed(call.args[index : index + 2])
                yield changed(replacement, call, ast.Call(call.func, swapped, []))
        elif op[:1].isupper():
            yield changed(replacement, call, call.args[0])
            for back, parameter in enumerate(reversed(call.args[1:]), start=1):
                if back not in NAMES_ONLY.get(op, ()):
                    yield from (changed(replacement, parameter, move) for move in off_by_one(parameter))


def mutants(rule):
    """Pairs of a changed clause and the rule that has it."""
    for line in re.findall(r"^  (?:when|where|let|replace) .*$", rule, re.MULTILINE):
        keyword, text = line.split(maxsplit=1)
        name, text = text.split(" = ", 1) if keyword == "let" else ("", text)
        tree = ast.parse(text, mode="eval").body
        if keyword == "let":
            is_test = "proved(" in text
            versions = [
                f"{name} = {v}" for v in (weakened(tree) if is_test else map(ast.unparse, off_by_one(tree)))
            ]
        else:
            versions = miscomputed(tree) if keyword == "replace" else weakened(tree)
        for version in dict.fromkeys(versions):
            yield f"{keyword} {version}", rule.replace(line, f"  {keyword} {version}")
    # A name that the pattern binds twice is a condition too.
    [pattern] = re.findall(r"^  match .*$", rule, re.MULTILINE)
    for name in dict.fromkeys(re.findall(r"\b[a-z]\w*\b(?!\()", pattern.split(maxsplit=1)[1])):
        if len(re.findall(rf"\b{name}\b", pattern)) > 1:
            looser = re.sub(rf"\b{name}\b", "another", pattern, count=1)
            yield " ".join(looser.split()), rule.replace(pattern, looser)
    # A rule that only takes an op away must not do so for a pattern with more in it.
    if not re.search(r"^  (when|where) ", rule, re.MULTILINE) and re.search(
        r"^  replace +x$", rule, re.MULTILINE
    ):
        wider = pattern.replace("(x,", "(x, another,")
        yield " ".join(wider.split()), rule.replace(pattern, wider)
