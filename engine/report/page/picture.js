// Draws a few nodes as cards, each with the shapes that leave it, and the edges between them.

const MOST_OPERANDS = 8;
const MOST_OUTPUTS = 4;
const SMALLEST_SCALE = 0.8;

/** A slice's cuts, or else the constant operands and the attributes. */
function detailElements(node, graph) {
  const show = (phrase) => phraseElements(phrase, node.outputs[0], graph);
  if (node.cuts) return show(node.cuts);
  if (node.op === "Constant" && node.outputs[0]?.value) return [];
  const operand = (input) => {
    if (!input?.isConstant) return h("span.wire", input ? "•" : "_");
    return input.value ? show(input.value) : h("span.weight", { title: input.name }, show(input.type));
  };
  const shown = node.inputs.some((input) => input?.isConstant) ? node.inputs.slice(0, MOST_OPERANDS) : [];
  const parts = shown.map(operand);
  if (shown.length > 0 && shown.length < node.inputs.length) parts.push("…");
  if (node.attributes) parts.push(show(node.attributes));
  return shown.length > 0 || (node.isShape && parts.length > 0) ? ["(", separated(parts), ")"] : parts;
}

function resultElement(tensor, graph) {
  const value = tensor.value && h("code.value", "= ", phraseElements(tensor.value, tensor, graph));
  return h(".result", typeElement(tensor, graph), value && " ", value);
}

/** Nodes that compute sizes come in long chains, so one line must do: `Div(•, 2) = 4`. */
function shapeCard(node, mark, details, graph) {
  const [output] = node.outputs;
  const title = `${nameOf(node)}\n${output.type.map((piece) => piece.text ?? piece).join("")}`;
  const card = h(
    `.card.shape.line.${mark}`,
    h("a", { href: `#tensor/${output.id}`, title }, h("b", node.op)),
    details.length > 0 && h("code", details),
    " ",
    h("code.value", "= ", phraseElements(output.value, output, graph)),
  );
  card.classList.toggle("long", card.textContent.length > 38);
  return card;
}

function nodeCard(node, mark, graph) {
  const [first] = node.outputs;
  const details = detailElements(node, graph);
  if (node.isShape && node.outputs.length === 1 && first.value) return shapeCard(node, mark, details, graph);
  const hidden = node.outputs.length - MOST_OUTPUTS;
  const home = first && (graph ?? original).homes.get(first.id)?.at(-1);
  return h(
    `.card.${mark}${node.isShape ? ".shape" : ""}`,
    h(".head", h("b", node.op), first && tensorLink(first.id, nameOf(node), 22)),
    home && h(".home", `in ${home.region.name} of ${home.node.op}`),
    details.length > 0 && h("code.details", details),
    node.outputs.slice(0, MOST_OUTPUTS).map((output) => resultElement(output, graph)),
    hidden > 0 && h(".result", `and ${counted(hidden, "more result")}`),
  );
}

function outsideCard(tensor, graph) {
  const isInput = original.inputs.some(({ id }) => id === tensor.id);
  const link = tensorLink(tensor.id, tensor.name, 26);
  return h(".card.outside", h(".head", isInput && h("b", "input"), link), resultElement(tensor, graph));
}

/** The cards for `marks` (node -> mark), and one for each tensor that comes from outside them. */
function boxesOf({ marks, graph, centre, quiet }) {
  const boxes = [];
  const sources = new Map();
  const add = (element, made) => {
    boxes.push({ element });
    for (const { id } of made) sources.set(id, boxes.at(-1));
    if (made.some(({ id }) => id === centre?.id)) element.classList.add("centre");
    return boxes.at(-1);
  };
  const drawn = [...marks].map(([node, mark]) => [node, add(nodeCard(node, mark, graph), node.outputs)]);
  if (centre && !sources.has(centre.id)) add(outsideCard(centre, graph), [centre]);
  const edges = [];
  for (const [node, to] of drawn) {
    let stubs = 0;
    for (const operand of operandsOf(node)) {
      // What only the surroundings read is not worth a card.
      const isNear = marks.get(node) !== "context" && !quiet?.has(node);
      const isWanted = isNear && !operand.isConstant && stubs < MOST_OUTPUTS;
      if (!sources.has(operand.id) && isWanted) {
        add(outsideCard(operand, graph), [operand]);
        stubs++;
      }
      const from = sources.get(operand.id);
      if (from && !edges.some((edge) => edge.from === from && edge.to === to)) edges.push({ from, to });
    }
  }
  return { boxes, edges };
}

function wiresElement({ width, height, routes }) {
  const make = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const svg = make("svg", { width, height, "aria-hidden": true });
  for (const { edge, line, head } of routes) {
    const wire = make("g", { class: edge.from.element.classList.contains("shape") ? "shape" : "" });
    wire.append(make("path", { d: line, class: "line" }), make("path", { d: head }));
    for (const { element } of [edge.from, edge.to]) {
      element.addEventListener("mouseenter", () => wire.classList.add("lit"));
      element.addEventListener("mouseleave", () => wire.classList.remove("lit"));
    }
    svg.append(wire);
  }
  return svg;
}

/** A frame and the function that fills it. Cards are measured, so that is called once it is in the page. */
function pictureFrame(title, picture) {
  const { leftOut, empty } = picture;
  const canvas = h(".canvas");
  const onpointerdown = (event) => {
    const isOnScrollBar =
      event.target === stage && (event.offsetX > stage.clientWidth || event.offsetY > stage.clientHeight);
    if (event.pointerType !== "mouse" || isOnScrollBar || event.target.closest(".card")) return;
    event.preventDefault();
    stage.setPointerCapture(event.pointerId);
  };
  const onpointermove = (event) => {
    if (stage.hasPointerCapture(event.pointerId)) stage.scrollBy(-event.movementX, -event.movementY);
  };
  const stage = h(".stage", { onpointerdown, onpointermove }, h(".sheet", canvas));
  const caption = h(
    "figcaption",
    title,
    leftOut > 0 && h("span", `${counted(leftOut, "more node")} not drawn`),
  );
  const draw = () => {
    const { boxes, edges } = boxesOf(picture);
    if (boxes.length === 0) return stage.replaceChildren(note(empty));
    canvas.append(...boxes.map(({ element }) => element));
    for (const box of boxes) [box.width, box.height] = [box.element.offsetWidth, box.element.offsetHeight];
    const layout = layOut(boxes, edges);
    for (const { element, x, top, width } of boxes) {
      Object.assign(element.style, { left: `${Math.round(x - width / 2)}px`, top: `${top}px` });
    }
    canvas.prepend(wiresElement(layout));
    const tallest = parseFloat(getComputedStyle(stage).maxHeight);
    const fitting = Math.min((stage.clientWidth - 24) / layout.width, (tallest - 24) / layout.height);
    const scale = Math.max(SMALLEST_SCALE, Math.min(1, fitting));
    canvas.style.transform = `scale(${scale})`;
    const sheet = { width: `${layout.width * scale}px`, height: `${layout.height * scale}px` };
    Object.assign(canvas.parentNode.style, sheet);
    const focus = boxes.find(({ element }) => element.matches(".centre")) ?? boxes[0];
    stage.scrollLeft = focus.x * scale - stage.clientWidth / 2;
    stage.scrollTop = (focus.top + focus.height + 96) * scale - stage.clientHeight + 24;
    stage.classList.toggle(
      "scrolls",
      stage.scrollHeight > stage.clientHeight || stage.scrollWidth > stage.clientWidth,
    );
  };
  return { element: h("figure", caption, stage), draw };
}

const LEGEND = {
  removed: raw.verdict ? "only in the first" : "removed",
  unused: "no longer needed",
  changed: "changed",
  added: raw.verdict ? "only in the second" : "new",
  shape: "computes sizes",
};

/** Two pictures side by side, with a key to the colours that they use. */
function beforeAndAfter(before, after) {
  const [left, right] = raw.verdict?.titles ?? ["Before", "After"];
  const frames = [pictureFrame(left, before), pictureFrame(right, after)];
  const entries = [...before.marks, ...after.marks];
  const used = new Set(entries.flatMap(([node, mark]) => (node.isShape ? [mark, "shape"] : [mark])));
  const keys = Object.entries(LEGEND).filter(([mark]) => used.has(mark));
  const legend = h(
    ".legend",
    keys.map(([mark, text]) => h("span", h(`i.${mark}`), text)),
  );
  return {
    element: h(
      ".comparison",
      h(
        ".pictures",
        frames.map(({ element }) => element),
      ),
      legend,
    ),
    draw: () => frames.forEach(({ draw }) => draw()),
  };
}
