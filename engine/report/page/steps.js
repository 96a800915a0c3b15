// One step at a time: its neighbourhood before and after, its rule, and what had to be proved.

const LISTED_STEPS = 120;
const stepsByRule = groups.flatMap((rule) => rule.steps);
let currentStep = stepsByRule[0];

const subjectOf = (step) => step.before.at(-1) ?? step.after.at(-1);

function stepItem(step) {
  const node = subjectOf(step);
  const properties = { href: `#step/${step.number}`, "aria-current": step === currentStep };
  const name = node ? nameOf(node) : step.rule.name;
  return h(
    "a",
    properties,
    h("span.number", step.number),
    h("span.name", { title: name }, shortName(name, 25)),
  );
}

/** Only the current step's rule is open, and of a long list only the part around that step. */
function stepList() {
  const group = (rule) => {
    const isOpen = rule === currentStep.rule;
    const head = stepLink(
      rule.steps[0],
      h("span.rule", rule.name),
      h("span.count", number(rule.steps.length)),
    );
    head.className = isOpen ? "group open" : "group";
    if (!isOpen) return head;
    const first = Math.floor(rule.steps.indexOf(currentStep) / LISTED_STEPS) * LISTED_STEPS;
    const end = Math.min(first + LISTED_STEPS, rule.steps.length);
    const earlier = first > 0 && stepLink(rule.steps[first - 1], `${number(first)} earlier…`);
    const later =
      end < rule.steps.length && stepLink(rule.steps[end], `${number(rule.steps.length - end)} later…`);
    return [head, h(".members", earlier, rule.steps.slice(first, end).map(stepItem), later)];
  };
  const part = (title, members) => members.length > 0 && [h("h3", title), members.map(group)];
  return h(
    "nav.step-list",
    { "aria-label": "Steps" },
    part(
      "Proved rules",
      groups.filter((rule) => rule.isProved),
    ),
    part(
      "Tested passes",
      groups.filter((rule) => !rule.isProved),
    ),
  );
}

function claimElement({ condition, rung, facts, about }) {
  const fact = (given) =>
    h("p", "given ", conditionElement(given.condition), ", from ", linked(given.origin));
  const isPlain = condition.terms.length === 0;
  return h(
    "li",
    h(
      ".claim",
      h(
        "span",
        withCode(about),
        about && !isPlain && ": ",
        !(isPlain && about) && conditionElement(condition),
      ),
      chip("rung", `by ${rung}`),
    ),
    facts.map(fact),
  );
}

function proofPanel(step) {
  const claims = step.claims();
  const none = step.rule.isProved
    ? "Nothing: the rule holds at all sizes wherever its pattern matches."
    : "Nothing beyond the shapes and contents that inference had proved.";
  return panel(
    "Proved of this model",
    claims.length > 0 ? growing(h("ul.facts"), claims, claimElement, 8) : note(none),
  );
}

function rulePanel({ isProved, definition }) {
  const line = (text) => {
    const [, keyword, rest] = text.match(/^(\S*\s*)(.*)$/s);
    return text.startsWith("#") ? note(text.slice(2)) : h("pre", h("span.keyword", keyword), rest);
  };
  if (isProved) return panel("The rule", definition.trim().split("\n").map(line));
  return panel("The pass", h("p", `It ${definition}.`), note("A native pass is tested, not proved."));
}

function diffLine([mark, node]) {
  const show = (phrase) => phraseElements(phrase, node.outputs[0]);
  const link = (tensor) => tensorLink(tensor.id, tensor.name, 36);
  const operand = (input) =>
    !input
      ? "_"
      : input.isConstant && input.value && node.op !== "Identity"
        ? show(input.value)
        : link(input);
  const parts = [...node.inputs.map(operand), ...(node.attributes ? [show(node.attributes)] : [])];
  return h(
    `li.${mark}`,
    h("span.sign", { added: "+", removed: "−", kept: "\u00a0" }[mark]),
    h(
      "code",
      separated(node.outputs.map(link)),
      " = ",
      h("b", node.op),
      "(",
      separated(parts),
      ")",
      node.outputs[0]?.value && h("span.comment", "  # ", show(node.outputs[0].value)),
    ),
  );
}

function diffPanel(step) {
  const lines = [
    ...step.before.map((node) => [step.kept.includes(node) ? "kept" : "removed", node]),
    ...step.after.map((node) => ["added", node]),
  ];
  return panel("As text", growing(h("ul.diff"), lines, diffLine, 12));
}

function goToStep(step) {
  if (step) location.replace(`#step/${step.number}`);
}
const stepBy = (count) => goToStep(stepsByRule[stepsByRule.indexOf(currentStep) + count]);
const groupBy = (count) => goToStep(groups[groups.indexOf(currentStep.rule) + count]?.steps[0]);

function stepHeading(step) {
  const { rule } = step;
  const at = stepsByRule.indexOf(step);
  const button = (text, key, count) =>
    h(
      "button",
      { type: "button", disabled: !stepsByRule[at + count], onclick: () => stepBy(count) },
      text,
      h("kbd", key),
    );
  const place = `${number(rule.steps.indexOf(step) + 1)} of ${number(rule.steps.length)}`;
  return h(
    ".heading",
    h("h2", rule.name),
    proofChip(rule),
    h("span.where", `${place} · step ${step.number} of the run`),
    h(".controls", button("Previous", "k", -1), button("Next", "j", 1)),
  );
}

function stepView(wanted) {
  currentStep = steps.find((step) => step.number === wanted) ?? currentStep;
  if (!currentStep) return { element: h(".page", note("The optimizer found nothing to change.")) };
  const [before, after] = currentStep.pictures();
  const pictures = beforeAndAfter(
    { ...before, empty: "No node changes." },
    { ...after, empty: "Nothing is left." },
  );
  const panels = h(".columns", h("", proofPanel(currentStep)), h("", rulePanel(currentStep.rule)));
  // A call is inlined before the graph is inferred, so there is nothing to draw.
  const isDrawn = subjectOf(currentStep) !== undefined;
  const detail = h(
    ".page",
    stepHeading(currentStep),
    isDrawn && pictures.element,
    panels,
    isDrawn && diffPanel(currentStep),
  );
  const [next, previous] = [() => stepBy(1), () => stepBy(-1)];
  return {
    element: h(".split", stepList(), detail),
    keys: {
      j: next,
      ArrowRight: next,
      k: previous,
      ArrowLeft: previous,
      "]": () => groupBy(1),
      "[": () => groupBy(-1),
    },
    draw: isDrawn ? pictures.draw : undefined,
  };
}
