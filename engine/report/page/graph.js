// One tensor: what lay around it in the original and lies there in the result, and why.

const MOST_DRAWN = 40;
const MOST_READERS = 3;
// The chain that computes a bound is what the reader came for, so its nodes count as a fraction of a level.
const SHAPE_COST = 0.125;
let currentTensor = (
  slices.find((slice) => slice.after && slice.kindBefore !== "constant") ?? original.outputs[0]
)?.id;
let depth = 1;

/** The nodes before the tensors `ids` to that depth, and those after to one level less, but at least one. */
function nodesAround(graph, ids) {
  const found = new Set();
  const missed = new Set();
  const take = (node) =>
    node && !found.has(node) && (found.size < MOST_DRAWN ? found : missed).add(node) === found;
  let front = ids;
  for (let level = 0; level < Math.max(1, depth - 1); level++) {
    const readers = front.map((id) => graph.readers.get(id) ?? []);
    for (const node of readers.flatMap((list) => list.slice(MOST_READERS))) missed.add(node);
    const taken = readers
      .flatMap((list) => list.slice(0, MOST_READERS))
      .filter((node) => found.size < 12 && take(node));
    front = taken.flatMap((node) => node.outputs.map(({ id }) => id));
  }
  const after = new Set(found);
  const pending = ids.map((id) => [id, depth + 0.75]);
  for (const [id, budget] of pending) {
    const node = graph.producers.get(id);
    const left = budget - (node?.isShape ? SHAPE_COST : 1);
    if (left < 0 || !take(node) || node.op === "Shape") continue;
    for (const operand of operandsOf(node)) pending.push([operand.id, left]);
  }
  return { found, after, leftOut: [...missed].filter((node) => !found.has(node)).length };
}

/** The nearest tensors from `id` on that `other` has too. */
function anchorsIn(other, graph, id) {
  const seen = new Set([id]);
  for (let front = [id]; front.length > 0; ) {
    const shared = front.filter((entry) => other.tensors.has(entry));
    if (shared.length > 0) return shared.slice(0, 1);
    const next = front.flatMap((entry) => graph.readers.get(entry) ?? []).flatMap((node) => node.outputs);
    front = next.map((output) => output.id).filter((entry) => !seen.has(entry) && seen.add(entry));
  }
  return [];
}

const counterpart = (node, other) => node.outputs.map(({ id }) => other.producers.get(id)).find(Boolean);

function isSame(a, b) {
  const sameOperand = (x, y) =>
    x?.id === y?.id || (x?.isConstant && y?.isConstant && x.value && x.value === y.value);
  return (
    a.op === b.op &&
    a.attributes === b.attributes &&
    a.inputs.length === b.inputs.length &&
    a.inputs.every((input, at) => sameOperand(input, b.inputs[at]))
  );
}

function sideOf(graph, other, id) {
  // Where one node took the place of several, all of those are drawn.
  const siblings = (other.producers.get(id)?.outputs ?? []).slice(0, MOST_OUTPUTS).map((output) => output.id);
  const twins = (graph.producers.get(id)?.outputs ?? []).slice(0, MOST_OUTPUTS).map((output) => output.id);
  const own = [...new Set([id, ...siblings, ...twins])].filter((entry) => graph.tensors.has(entry));
  const ids = own.length > 0 ? own : anchorsIn(graph, other, id);
  const { found, after, leftOut } = nodesAround(graph, ids);
  const markOf = (node) => {
    const twin = counterpart(node, other);
    if (!twin) return graph === original ? "removed" : "added";
    return isSame(node, twin) ? "same" : "changed";
  };
  const marks = new Map([...found].map((node) => [node, markOf(node)]));
  return {
    marks,
    quiet: after,
    leftOut,
    graph,
    centre: graph.tensors.get(id),
    empty: "Nothing here is needed.",
  };
}

function missElement({ rule, reason, condition, counterexample }) {
  return h(
    "li",
    h("span.rule", rule.name),
    h("p", withCode(reason)),
    condition?.terms.length > 0 && h("p", "It needs ", conditionElement(condition)),
    counterexample && h("p", "That is false at ", h("code", counterexample)),
  );
}

function whyNotPanel(id) {
  const node = result.producers.get(id);
  if (!node) return null;
  const slice = slices.find((entry) => entry.id === id);
  const misses = missesByNode.get(node.id) ?? [];
  return panel(
    "Why it stays as it is",
    slice && slice.kind !== "gone" && h("p.verdict", kindChip(slice.kind), " ", linked(slice.reason)),
    misses.length > 0
      ? h("ul.facts", misses.map(missElement))
      : note("No rule's pattern has the ops that are here."),
  );
}

function historyPanel(id) {
  const touched = stepsByTensor.get(id) ?? [];
  const item = (step) =>
    h(
      "li",
      stepLink(
        step,
        h("span.rule", step.rule.name),
        proofChip(step.rule),
        h("span.count", `step ${step.number}`),
      ),
    );
  return panel(
    "Its steps",
    touched.length > 0 ? h("ul.rules", touched.map(item)) : note("No step changed it."),
  );
}

function verdictPanel() {
  const isEqual = raw.verdict.text.startsWith("equal");
  const back = !isEqual && h("a", { href: `#${raw.place}` }, "Show the place");
  return panel("The verdict", h("pre.outcome", raw.verdict.text), back);
}

function fateChip(id) {
  const [was, is] = [original.producers.get(id), result.producers.get(id)];
  if (!original.tensors.has(id))
    return result.tensors.has(id) ? chip("added", LEGEND.added) : chip("gone", "temporary");
  if (!result.tensors.has(id)) return chip("removed", LEGEND.removed);
  return was && (!is || !isSame(was, is)) ? chip("changed") : chip("gone", "unchanged");
}

function deepen(count) {
  depth = Math.max(1, Math.min(8, depth + count));
  refresh();
}

function tensorView(wanted) {
  const isKnown = (id) => tensors.some((entry) => entry.id === id);
  if (wanted && isKnown(Number(wanted))) currentTensor = Number(wanted);
  const id = currentTensor;
  const graph = original.tensors.has(id) ? original : result;
  const tensor = graph.tensors.get(id) ?? tensors.find((entry) => entry.id === id);
  if (!tensor) return { element: h(".page", note("This graph has no outputs.")) };
  const pictures = beforeAndAfter(sideOf(original, result, id), sideOf(result, original, id));
  const home = ({ node, region }) => [
    " · in ",
    region.name,
    " of ",
    tensorLink(node.outputs[0]?.id, nameOf(node)),
  ];
  const button = (text, label, count) =>
    h("button", { type: "button", "aria-label": label, onclick: () => deepen(count) }, text);
  const heading = h(
    ".heading",
    h("h2.tensor", tensor.name),
    fateChip(id),
    h("span.where", typeElement(tensor, graph), (graph.homes.get(id) ?? []).map(home)),
    h(".controls", "Depth", button("−", "Show less", -1), h("b", depth), button("+", "Show more", 1)),
  );
  return {
    element: h(
      ".page.wide",
      raw.verdict && verdictPanel(),
      heading,
      pictures.element,
      !raw.verdict && h(".columns", h("", historyPanel(id)), h("", whyNotPanel(id))),
    ),
    keys: { "+": () => deepen(1), "=": () => deepen(1), "-": () => deepen(-1) },
    draw: pictures.draw,
  };
}
