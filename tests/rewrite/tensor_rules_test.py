"""The rules over tensors are proved and tested, and wrong ones are refused by a run of the kernels."""

import ast
import re

import pytest

from tests.rewrite.rule_text import ALL_FILES, FILES, changed, rules_in

HEADER = "shapewright rules 2\n"
RULES = rules_in(path for path in ALL_FILES if path not in FILES)
EXAMPLES = "\nfires (x: float32[n]) y = Relu(x)\nstays (x: float32[n]) y = Relu(x)\n"
OTHER_SIGN = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
OTHER_OP = {"Max": "Min", "Min": "Max", "Not": "Abs", "Relu": "Neg", "Abs": "Neg", "Floor": "Sqrt"}

# A Transpose or a Reshape that has nothing to meet stays, and so does a scatter by stored indices.
NEED_MORE_TO_PAY = {
    "transpose-past-pointwise",
    "transpose-past-pad",
    "reshape-past-pointwise",
    "scatter-to-two-concats",
}

# The mutants that are not refuted, by a piece of their changed clause, and why.
NARROWER = "where it would be wrong a formula has no value, so it only fires less often"
OLD_OPSET = "it is wrong only before opset 11, and the kernels run at a later one"
EMPTY_AXIS = "the terms do not cover an empty axis, on which the kernels agree"
BY_MINUS_ONE = "to divide by -1 is to multiply by it"
SURVIVORS = {
    "neg-as-product": {"/ -1": BY_MINUS_ONE},
    "abs-as-max": {"/ -1": BY_MINUS_ONE},
    "min-as-max": {"/ -1": BY_MINUS_ONE},
    "pad-into-conv": {"when 1": "only ONNX Runtime refuses an empty image"},
    "cancel-negations": {"Abs(Not": "no type has both ops", "Not(Abs": "likewise"},
    "drop-second-relu": {"when 1": "it is right for float16, but not in ONNX Runtime"},
    "drop-second-rounding": {"when 1": "it is right for bfloat16, but not proved"},
    "transpose-past-pointwise": {"when 1": NARROWER, "Reshape(c)": NARROWER, "rank(x) + rank(c)": NARROWER},
    "transpose-past-pad": {"back - rank(x)": "a negative place counts from the end, and so is the same"},
    "transpose-past-reduction": {"when 1 and": "it is right over the reals, but no proof reorders a sum"},
    "transpose-past-slice": {"when 1": "it is right for more axes, where it seldom pays"},
    "scatter-to-concat": {"when 1": NARROWER},
    "scatter-to-two-concats": {"when 1": NARROWER},
    "gather-window-to-slice": {"Unsqueeze(window)": NARROWER},
    "fuse-clips": {"when 1": OLD_OPSET},
    "relu-into-clip": {"when 1": OLD_OPSET},
    "transpose-left-of-matmul": {"when 1": OLD_OPSET},
    "transpose-right-of-matmul": {"when 1": OLD_OPSET},
    "transpose-left-of-gemm": {"1 + gemm": NARROWER},
    "transpose-right-of-gemm": {"1 + gemm": NARROWER},
    "scale-into-gemm": {"Reshape(row)": NARROWER},
    "norm-into-gemm": {"Reshape(factor)": NARROWER},
    "make-layer-norm": {":] and 1": EMPTY_AXIS, "scale, epsilon=": NARROWER},
    "make-rms-norm": {":] and 1": EMPTY_AXIS, "scale, epsilon=": NARROWER},
}


@pytest.fixture
def rules(shapewright, tmp_path):
    def run(action, text):
        (tmp_path / "my.rules").write_text(HEADER + text)
        return shapewright("rules", action, "my.rules", cwd=tmp_path, check=False)

    return run


def mine(clauses):
    return "rule mine\n" + clauses.replace("; ", "\n") + EXAMPLES


def wrong_versions(keyword, tree):
    """Each way to drop a part of a condition, to move a pattern's number, or to miscompute a replacement."""
    if keyword == "when":
        is_joined = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)
        yield from (changed(tree, part, ast.Constant(1)) for part in (tree.values if is_joined else [tree]))
        return
    is_pattern = keyword in ("match", "with")
    for node in ast.walk(tree):
        if is_pattern and isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            yield changed(tree, node, ast.Constant(0 if node.value == 1 else node.value + 1))
        elif isinstance(node, ast.BinOp) and type(node.op) in OTHER_SIGN:
            yield changed(tree, node, ast.BinOp(node.left, OTHER_SIGN[type(node.op)](), node.right))
        elif isinstance(node, ast.Name) and node.id in OTHER_OP:
            yield changed(tree, node, ast.Name(OTHER_OP[node.id]))
        elif isinstance(node, ast.Call) and not is_pattern:
            for keyword_left_out in node.keywords:
                rest = [other for other in node.keywords if other is not keyword_left_out]
                yield changed(tree, node, ast.Call(node.func, node.args, rest))


def mutants(rule):
    """Pairs of a changed clause and the rule that has it."""
    for line, keyword, name, text in re.findall(
        r"^(  (match|with|let|when|replace) +(\w+ = )?(.*))$", rule, re.M
    ):
        for version in dict.fromkeys(wrong_versions(keyword, ast.parse(f"({text})", mode="eval").body)):
            clause = f"{keyword} {name}{version}"
            yield clause, rule.replace(line, clause)
    # The result is not one of the tensors before it.
    if not re.search(r"^  replace +x$", rule, re.M):
        first = "a" if re.search(r"match .*\(a, ", rule) else "small" if "(small" in rule else "x"
        yield f"replace {first}", re.sub(r"^  replace .*$", f"replace {first}", rule, flags=re.M)
    else:
        yield (
            "replace [x, x]",
            re.sub(r"^  replace .*$", "replace Tile(x, repeats=2 * ones(rank(x)))", rule, flags=re.M),
        )


@pytest.mark.parametrize("name", RULES)
def test_a_built_in_rule_is_proved_and_tested(rules, name):
    grade = "rounding" if "  grade    rounding" in RULES[name] else "exact"
    assert f"{name}: proved for all sizes, up to rank 5; {grade}\n" in rules("prove", RULES[name]).stdout
    tested = rules("test", RULES[name]).stdout
    assert re.match(rf"{name}: \d examples pass, and 100 random instances, .* rewrote", tested)
    assert ("rewrote 0" in tested) == (name in NEED_MORE_TO_PAY)


@pytest.mark.parametrize("name", RULES)
def test_each_mutant_is_refuted_on_the_kernels_or_is_listed(rules, name):
    refuted, survivors, unlisted = 0, set(), []
    for clause, text in mutants(RULES[name]):
        result = rules("prove", text)
        *_, before, after = ["", "", *result.stdout.splitlines()]
        if "it is false that" in result.stdout:
            assert before.startswith("  the pattern gives "), (clause, result.stdout)
            assert after != before.replace("pattern", "replacement"), (clause, result.stdout)
            refuted += 1
        elif "it is not proved that its condition can hold" not in result.stdout:  # else it is no rule at all
            reasons = {piece for piece in SURVIVORS.get(name, {}) if piece in clause}
            unlisted += [] if reasons else [(clause, (result.stdout + result.stderr)[:120])]
            survivors |= reasons
    assert not unlisted, "\n".join(map(str, unlisted))
    assert refuted > 0
    assert survivors == set(SURVIVORS.get(name, {}))


def test_adding_zero_is_refuted_at_minus_zero(rules):
    lines = rules("prove", mine("match Add(x, 0); replace x")).stdout.splitlines()
    assert lines[0].endswith("it is false that the replacement has the same elements, bit for bit")
    assert lines[-2:] == ["  the pattern gives float32[] {0}", "  the replacement gives float32[] {-0}"]


@pytest.mark.parametrize(
    "clauses",
    [
        "match Sub(Add(x, c), c); when shape(c) == shape(x); replace x",
        "match Cast(Cast(x, to=float16), to=float32); when type(x) == float32; replace x",
        "match Cast(Cast(x, to=float32), to=int32); when type(x) == int32; replace x",
        "match f := Pointwise(Transpose(x, perm=p), Transpose(z, perm=q)); when rank(x) == rank(z)"
        "; replace Transpose(f(x, z), perm=p)",
        "match f := Pointwise(x, z); when rank(x) == rank(z); replace f(z, x)",
        # A pool's own padding is not counted.
        "match pool := AveragePool(Pad(x, pads=pads, value=0), count_include_pad=0)"
        "; when rank(x) == 3 and pads == [0, 0, 1, 0, 0, 0] and pool.pads == 0 and pool.kernel_shape > 1"
        "; when shape(x) > 0; replace pool(x, pads=[1, 0]); grade rounding",
        # The bias would be scaled too.
        "match Mul(conv := Conv(x, w, b), c); when rank(c) == 0; replace conv(x, w * c, b); grade rounding",
        # Sums are linear, and Relu is not.
        "match Relu(MatMul(a, b)); replace MatMul(a, Relu(b)); grade rounding",
        "match Add(MatMul(a, b), c); when rank(c) == 0; replace MatMul(a, b + c); grade rounding",
    ],
)
def test_a_subtly_wrong_rule_is_refuted(rules, clauses):
    assert "rule 'mine': it is false that the replacement" in rules("prove", mine(clauses)).stdout


@pytest.mark.parametrize(
    "clauses",
    [
        "match Cast(Cast(x, to=float32), to=float16); when type(x) == float16; replace x",
        "match Sub(Add(x, c), c); when shape(c) == shape(x) and not is_float(type(x)); replace x",
        "match Sub(Add(x, c), c); when shape(c) == shape(x); replace x; grade rounding",
        "match Neg(MatMul(a, b)); replace -MatMul(a, b); grade rounding",
        "match Mul(MatMul(a, b), c); when rank(c) == 0; replace MatMul(a * c, b); grade rounding",
    ],
)
def test_a_right_rule_that_is_not_built_in_is_proved(rules, clauses):
    assert "mine: proved for all sizes" in rules("prove", mine(clauses)).stdout


@pytest.mark.parametrize(
    "clauses",
    [
        # It is right, but the prover knows nothing of Tanh.
        "match Tanh(Neg(x)); replace -Tanh(x); grade rounding",
        # It is wrong only at sizes that no small search reaches.
        "match Tile(x, repeats=r); when rank(x) == 1 and (r == 1 or r == 100000); replace x",
        # Written out, it would have a million ops.
        "match Neg(a0); " + "".join(f"let a{n + 1} = a{n} + a{n}; " for n in range(20)) + "replace a20",
        # A proof must not pass over a side that a graph's constant sizes would not need.
        "match Neg(x); when shape(x)[0] == 7 or shape(x)[9] == 1; replace x",
    ],
)
def test_without_a_run_that_differs_a_rule_is_only_not_proved(rules, clauses):
    result = rules("prove", mine(clauses))
    assert result.returncode == 1
    assert "rule 'mine': it is not proved that" in result.stdout


def test_an_example_that_should_fire_says_why_it_does_not(rules):
    text = RULES["cancel-casts"].replace("wide = Cast(x, to=11)", "wide = Cast(x, to=10)")
    assert (
        "the rule does not fire: 'back == type(x) and holds(via, back)' is false"
        in rules("test", text).stdout
    )
    text = RULES["cancel-negations"].replace("a = Neg(x); y = Neg(a)", "y = Neg(x)")
    assert "the rule does not fire: its pattern does not match" in rules("test", text).stdout


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("match Softmax(x); replace x", "3:7: rules know no op named 'Softmax'"),
        ("match Neg(x); replace y", "4:9: 'y' has no meaning yet"),
        ("match Neg(x + 1); replace x", "3:11: a pattern is made of ops, names and numbers"),
        ("match Neg(x); when size(x); replace x", "4:6: there is no function or matched op named 'size'"),
        ("match Pointwise(x); replace Pointwise(x)", "4:9: to make the op that was matched, give it a name"),
        ("match Neg(x); with x = Neg(x); replace x", "2: rule 'mine' has 'x' inside itself"),
        ("match x; replace x", "2: rule 'mine' must match an op"),
        ("match MatMul(a, b); replace a", "2: rule 'mine' needs 'grade rounding'"),
        ("match Neg(x); replace x; grade close", "5:7: the grade is 'exact' or 'rounding'"),
        ("match Neg(x; replace x", "3:12: expected ')'"),
        ("match " + "Neg(" * 50 + "x" + ")" * 50 + "; replace x", "3:167: the formula is nested too deeply"),
    ],
)
def test_a_syntax_error_gives_its_place(rules, clauses, message):
    result = rules("list", mine(clauses))
    assert result.returncode == 1
    assert result.stderr.startswith("my.rules:" + message)
