// Follows a size back through the graph to the symbols that it is made of.

const MOST_LINKS = 16;
let traced = null;

const sizesIn = (tensor) => [...tensor.type, ...(tensor.value ?? [])].filter((piece) => piece.terms);
const symbolIn = (size) => (size.text === size.terms[0]?.atom.name ? size.terms[0].atom : null);
const shareASymbol = (a, b) => [...symbolsOf(a)].some((symbol) => symbolsOf(b).has(symbol));

/** The earliest tensor that has `size` and hands it down to `tensor`, and how many nodes lie between. */
function firstHolder(graph, tensor, size) {
  for (let distance = 0; ; distance++) {
    const node = graph.producers.get(tensor.id);
    const holder = node && operandsOf(node).find((operand) => sizesIn(operand).includes(size));
    if (!holder) return { holder: tensor, node, distance };
    tensor = holder;
  }
}

/** The sizes from which `size` is computed, each with the node that first makes it. Symbols are left out. */
function linksOf(graph, tensor, size) {
  const links = new Map();
  const follow = (from, part) => {
    if (links.has(part) || symbolIn(part) || links.size === MOST_LINKS) return;
    const link = firstHolder(graph, from, part);
    links.set(part, link);
    for (const operand of link.node ? operandsOf(link.node) : []) {
      for (const other of sizesIn(operand)) {
        if (shareASymbol(other, part)) follow(operand, other);
      }
    }
  };
  if (tensor) follow(tensor, size);
  return links;
}

function valueElement(size) {
  const value = valueOf(size);
  return [h("code.term", size.text), value !== null && h("code.known", ` = ${value}`)];
}

function linkElement([size, { holder, node, distance }]) {
  const source = node
    ? ["is made by ", h("b", node.op), " ", tensorLink(holder.id, nameOf(node), 34)]
    : ["comes with ", tensorLink(holder.id, holder.name, 34)];
  return h(
    "li",
    valueElement(size),
    h("p", source, distance > 0 && `, and passes ${counted(distance, "node")}`),
  );
}

function symbolElement(symbol) {
  const onclick = () => sizeField(symbol).focus();
  const isShown = original.tensors.has(symbol.tensorId) || result.tensors.has(symbol.tensorId);
  return h(
    "li.source",
    h("code.term", symbol.name),
    typed.has(symbol) && h("code.known", ` = ${typed.get(symbol)}`),
    h("p", "is ", isShown ? h("a", { href: `#tensor/${symbol.tensorId}` }, symbol.origin) : symbol.origin),
    !typed.has(symbol) && h("button", { type: "button", onclick }, "Give it a value"),
  );
}

function drawTrace() {
  $("trace").hidden = !traced;
  if (!traced) return;
  const { size, tensor } = traced;
  const graph = traced.graph ?? (original.tensors.has(tensor?.id) ? original : result);
  const symbols = symbolsOf(size);
  const bounds = requirements.filter(({ condition }) => shareASymbol(condition, size));
  const bound = ({ condition, origin }) =>
    h("li", conditionElement(condition), h("p", "from ", linked(origin)));
  const close = h("button", { type: "button", "aria-label": "Close", onclick: closeTrace }, "✕");
  $("trace").replaceChildren(
    h(
      "",
      h(".top", h("h3", "Where this size comes from"), close),
      tensor && h("p.of", "In ", tensorLink(tensor.id, tensor.name, 40)),
      h("ol.chain", [...linksOf(graph, tensor, size)].map(linkElement), [...symbols].map(symbolElement)),
      bounds.length > 0 && [h("h3", "The model requires"), growing(h("ul.facts"), bounds, bound, 8)],
    ),
  );
}

function showTrace(size, tensor, graph) {
  traced = { size, tensor, graph };
  drawTrace();
}

function closeTrace() {
  traced = null;
  drawTrace();
}
