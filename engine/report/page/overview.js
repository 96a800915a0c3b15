// The first view: what changed in all, what the result relies on, and what would buy more.

function meter(share) {
  const fill = h("i");
  fill.style.width = `${100 * Math.min(share, 1)}%`;
  return h(".meter", fill);
}

function changeTile(title, before, after, href, hint) {
  // A share is never rounded to "all" or to "none".
  const percent = Math.min(Math.max(Math.round(100 * (1 - after / before)), 1), 99);
  const fewer = after === 0 ? "all gone" : `${percent}% fewer`;
  const change = after < before ? fewer : after > before ? `${number(after - before)} more` : "no change";
  return h(
    "a.tile",
    { href, title: hint },
    h("h3", title, h(after < before ? "span.better" : "span", change)),
    h("p.figure", h("span.was", number(before)), h("span.arrow", " → "), h("b", number(after))),
    meter(before === 0 ? 0 : after / before),
  );
}

function tiles() {
  const [[nodesBefore, , dynamicBefore], [nodesAfter, , dynamicAfter]] = raw.counts;
  const shapeNodes = (graph) => graph.all.filter((node) => node.isShape).length;
  const [constant, symbolic, fresh] = raw.dimensions;
  const [resolved, all] = [constant + symbolic, constant + symbolic + fresh];
  return h(
    ".tiles",
    changeTile("Nodes", nodesBefore, nodesAfter, "#step", "All nodes but Constant, those in regions too"),
    changeTile(
      "Shape nodes",
      shapeNodes(original),
      shapeNodes(result),
      "#step",
      "Shape, Size, and nodes that make a small tensor from those and from constants",
    ),
    changeTile("Dynamic slices", dynamicBefore, dynamicAfter, "#slices", "Slices with a computed bound"),
    h(
      "a.tile",
      { href: "#tensor", title: "A resolved dimension is a number, or an expression of the inputs' sizes" },
      h("h3", "Dimensions resolved", h("span", `${number(constant)} constant`)),
      h("p.figure", h("b", number(resolved)), h("span.was", ` of ${number(all)}`)),
      meter(all === 0 ? 0 : resolved / all),
    ),
  );
}

function requiresPanel() {
  const facts = [
    ...requirements.map(({ condition, origin }) => [conditionElement(condition), origin]),
    ...raw.otherFacts.map(([fact, origin]) => [h("code", fact), origin]),
  ];
  if (facts.length === 0) return panel("The model requires", note("Nothing beyond its input types."));
  return panel(
    "The model requires",
    growing(h("ul.facts"), facts, ([fact, origin]) => h("li", fact, h("p", "from ", linked(origin))), 5),
    note("The input types do not show these facts."),
  );
}

function offersPanel() {
  const offer = ({ assumption, ...counts }) => {
    const gains = [
      [counts.slices, "more slice"],
      [counts.reshapes, "more reshape target"],
    ].filter(([count]) => count > 0);
    const gain = [
      gains.length > 0 && `makes ${gains.map(([count, noun]) => counted(count, noun)).join(" and ")} constant`,
      counts.checks > 0 && `lets ${counted(counts.checks, "kept check")} go`,
      counts.ranks > 0 && `decides ${counted(counts.ranks, "open rank")}`,
    ]
      .filter(Boolean)
      .join(", and ");
    return h("li", copyable(assumeFlag(assumption)), h("p", gain));
  };
  const left = raw.counts[1][2];
  const none =
    left === 0
      ? note("None was found, and no slice is left with a computed bound.")
      : note(
          "No simple assumption was found for the ",
          h("a", { href: "#slices" }, counted(left, "dynamic slice")),
          ".",
        );
  return panel(
    "Assumptions that would buy more",
    offers.length === 0 ? none : growing(h("ul.facts"), offers, offer, 5),
    offers.length > 0 && note("None is made for you. Pass one if all your inputs meet it."),
  );
}

function rulesPanel() {
  const most = Math.max(...groups.map((rule) => rule.steps.length));
  const row = (rule) =>
    h(
      "li",
      stepLink(
        rule.steps[0],
        h("span.rule", rule.name),
        proofChip(rule),
        meter(rule.steps.length / most),
        h("span.count", number(rule.steps.length)),
      ),
    );
  return panel(
    "Steps by rule",
    groups.length === 0 ? note("Nothing was changed.") : h("ul.rules", groups.map(row)),
  );
}

function interfacePanel(title, list) {
  const row = (tensor) => h("li", tensorLink(tensor.id, tensor.name, 30), typeElement(tensor, result));
  return list.length > 0 && panel(title, growing(h("ul.ports"), list, row, 6));
}

function stopsPanel() {
  const row = ([node, reason]) => h("li", linked(node), h("p", reason));
  return raw.stops.length > 0 && panel("Inference stopped at", growing(h("ul.facts"), raw.stops, row, 5));
}

function overviewView() {
  const ports = [interfacePanel("Inputs", result.inputs), interfacePanel("Outputs", result.outputs)];
  const columns = h(
    ".columns",
    h("", requiresPanel(), stopsPanel(), ports),
    h("", offersPanel(), rulesPanel()),
  );
  return { element: h(".page", tiles(), columns) };
}
