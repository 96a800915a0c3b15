// The table of slices in Python's notation, with those that are still dynamic first.

const SLICE_KINDS = {
  "run-time": "Its bounds depend on data",
  symbolic: "Its bounds are computed from sizes",
  constant: "All its bounds are integers",
  gone: "It is no longer a slice",
};

function kindChip(kind) {
  const element = chip(kind);
  element.title = SLICE_KINDS[kind];
  return element;
}

function notationElement(node, graph) {
  if (!node) return h("span.absent", "–");
  if (!node.op.endsWith("Slice")) return h("code", node.op);
  const [{ name }, [output]] = [node.inputs[0], node.outputs];
  // Where the bounds are not known, the tensors that hold them stand in.
  const holders = node.inputs.slice(1, 3).map((input) => shortName(input?.name ?? "", 16));
  const cuts = node.cuts ? phraseElements(node.cuts, output, graph) : `[${holders.join(":")}]`;
  return h(
    "code.notation",
    h("span.subject", { title: name }, Array.from(name).length > 10 ? "x" : name),
    cuts,
  );
}

/** How many shape nodes of the original computed the slice's bounds. */
function boundsCost(slice) {
  const makers = (operands) =>
    operands.map((operand) => original.producers.get(operand?.id)).filter((node) => node?.isShape);
  const found = new Set(makers(slice.inputs.slice(1)));
  for (const node of found) {
    if (node.op !== "Shape") for (const maker of makers(node.inputs)) found.add(maker);
  }
  return found.size > 0 && `, computed by ${counted(found.size, "node")}`;
}

function sliceRow(slice) {
  const node = slice.before ?? slice.after;
  const graph = slice.before ? original : result;
  const last = stepsByTensor.get(slice.id)?.findLast((step) => step.rule.isProved || !slice.after);
  return h(
    "tr",
    h("td", tensorLink(slice.id, nameOf(node), 32), h(".of", typeElement(node.inputs[0], graph))),
    h(
      "td",
      notationElement(slice.before, original),
      slice.before && h(".of", slice.kindBefore, boundsCost(slice.before)),
    ),
    h("td", notationElement(slice.after, result)),
    h("td", kindChip(slice.kind)),
    h("td.reason", linked(slice.reason), last && [" · ", stepLink(last, `step\u00a0${last.number}`)]),
  );
}

function slicesView(wanted) {
  if (slices.length === 0) return { element: h(".page", note("This model has no slices.")) };
  const kinds = Object.keys(SLICE_KINDS);
  const isWanted = (kind) => !kinds.includes(wanted) || kind === wanted;
  const filter = (href, text, count, isCurrent) =>
    count > 0 && h("a", { href, "aria-current": isCurrent }, text, h("span.count", number(count)));
  const ofKind = (kind) => slices.filter((slice) => slice.kind === kind);
  const filters = h(
    "nav.filters",
    filter("#slices", "all", slices.length, !kinds.includes(wanted)),
    kinds.map((kind) => filter(`#slices/${kind}`, kind, ofKind(kind).length, kind === wanted)),
  );
  const wasConstant = (slice) => slice.kindBefore === "constant";
  const rows = kinds
    .filter(isWanted)
    .flatMap((kind) => ofKind(kind).sort((a, b) => wasConstant(a) - wasConstant(b)));
  const heads = ["Slice, and what it cuts", "Before", "After", "Now", "Why"].map((head) => h("th", head));
  const body = growing(h("tbody"), rows, sliceRow, 100, (button) => h("tr", h("td", { colspan: 5 }, button)));
  return { element: h(".page", filters, h("table.slices", h("thead", h("tr", heads)), body)) };
}
