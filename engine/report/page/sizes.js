// The sizes that the reader types in. Expressions come as trees and are evaluated in BigInt, as Python would.

const typed = new Map(); // symbol -> BigInt

function floorDiv(a, b) {
  if (b === 0n) return null;
  return a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n);
}

const OPERATORS = {
  product: (values) => values.reduce((a, b) => a * b),
  floorDiv: ([a, b]) => floorDiv(a, b),
  min: (values) => values.reduce((a, b) => (b < a ? b : a)),
  max: (values) => values.reduce((a, b) => (b > a ? b : a)),
  nonnegative: ([a]) => BigInt(a >= 0n),
  zero: ([a]) => BigInt(a === 0n),
  nonzero: ([a]) => BigInt(a !== 0n),
};

function valueOfAtom(atom) {
  if (atom.kind === "symbol") return typed.get(atom) ?? null;
  if (atom.kind === "select") {
    const condition = valueOf(atom.operands[0]);
    return condition === null ? null : valueOf(atom.operands[condition === 0n ? 2 : 1]);
  }
  const values = atom.operands.map(valueOf);
  // One part may decide although another is open, or divides by 0 where the first guards it.
  if (atom.kind === "all") return values.includes(0n) ? 0n : values.includes(null) ? null : 1n;
  if (atom.kind === "any") return values.some(Boolean) ? 1n : values.includes(null) ? null : 0n;
  return values.includes(null) ? null : OPERATORS[atom.kind](values);
}

/** Null while a symbol that matters has no value, and after a division by 0. */
function valueOf(size) {
  let total = size.offset;
  for (const { coefficient, atom } of size.terms) {
    const value = valueOfAtom(atom);
    if (value === null) return null;
    total += coefficient * value;
  }
  return total;
}

function symbolsOf(size) {
  size.symbols ??= new Set(
    size.terms.flatMap(({ atom }) =>
      atom.name ? [atom] : atom.operands.flatMap((part) => [...symbolsOf(part)]),
    ),
  );
  return size.symbols;
}

/** A size that shows its value once that is known. A click follows it back from `tensor`. */
function sizeElement(size, tensor, graph) {
  const value = valueOf(size);
  const text = value === null ? size.text : size.isCondition ? String(value !== 0n) : String(value);
  const follow = (event) => {
    if (event.type === "keydown" && event.key !== "Enter") return;
    event.preventDefault();
    event.stopPropagation();
    showTrace(size, tensor, graph);
  };
  const title = `${size.text}\nClick to see where it comes from`;
  const properties = { role: "button", tabindex: 0, title, onclick: follow, onkeydown: follow };
  const element = h("span.size", properties, text);
  element.classList.toggle("known", value !== null);
  element.classList.toggle("short", text.length <= 28);
  return element;
}

const phraseElements = (phrase, tensor, graph) =>
  phrase.map((piece) => (typeof piece === "string" ? piece : sizeElement(piece, tensor, graph)));
const typeElement = (tensor, graph) => h("code.type", phraseElements(tensor.type, tensor, graph));

/** A condition keeps its text, and says whether the typed sizes meet it. */
function conditionElement(condition) {
  const value = condition.terms.length > 0 ? valueOf(condition) : null;
  const verdict = value === null ? null : value === 0n ? h("span.fails", " ✗") : h("span.holds", " ✓");
  return h("span.condition", h("code", condition.text), verdict);
}

const sizeFields = new Map(); // symbol -> its input in the bar
const sizeFaults = new Map(); // symbol -> what is wrong with its text

function readSize(symbol, text) {
  // Digits may be grouped, as in 1_024 or 1,024.
  const written = text.trim();
  const isInteger = /^[+-]?(\d+(_\d+)*|\d{1,3}([, ]\d{3})+)$/.test(written);
  const value = isInteger ? BigInt(written.replace(/[_, +]/g, "")) : null;
  typed.delete(symbol);
  sizeFaults.delete(symbol);
  if (value !== null && value >= symbol.low && value <= symbol.high) {
    typed.set(symbol, value);
  } else if (written !== "") {
    sizeFaults.set(symbol, `${symbol.name} must be a whole number from ${symbol.low} to ${symbol.high}`);
  }
  sizeFields.get(symbol).setAttribute("aria-invalid", sizeFaults.has(symbol));
}

function showSizeStatus() {
  const values = requirements.map(({ condition }) => valueOf(condition));
  const broken = requirements.filter((_, at) => values[at] === 0n).map(({ condition }) => condition.text);
  const status = $("size-status");
  const say = (kind, text) => Object.assign(status, { className: kind, textContent: text, title: text });
  if (sizeFaults.size > 0) say("fails", [...sizeFaults.values()][0]);
  else if (broken.length > 0)
    say("fails", `✗ The model requires ${broken.join(" and ")}. No shape holds here.`);
  else if (typed.size === 0) say("", "Type numbers to see concrete shapes everywhere.");
  else if (values.includes(null)) say("", "Fill in the other sizes to check all that the model requires.");
  else say("holds", "✓ These sizes meet what the model requires.");
  $("clear-sizes").hidden = typed.size + sizeFaults.size === 0;
}

/** Gives `symbol` a field in the bar if it has none, and returns that. */
function sizeField(symbol) {
  if (sizeFields.has(symbol)) return sizeFields.get(symbol);
  const oninput = (event) => {
    readSize(symbol, event.target.value);
    showSizeStatus();
    refresh();
  };
  const field = h("input", { inputmode: "numeric", autocomplete: "off", "aria-label": symbol.name, oninput });
  sizeFields.set(symbol, field);
  $("size-fields").append(h("label", { title: symbol.origin }, h("code", shortName(symbol.name, 24)), field));
  $("sizes").hidden = false;
  return field;
}

function startSizes() {
  const clear = () => {
    for (const [symbol, field] of sizeFields) readSize(symbol, (field.value = ""));
    showSizeStatus();
    refresh();
  };
  $("sizes").hidden = true;
  $("sizes").append(
    h("span.label", "Sizes"),
    h("div", { id: "size-fields" }),
    h("button", { id: "clear-sizes", type: "button", onclick: clear }, "Clear"),
    h("span", { id: "size-status", role: "status" }),
  );
  atoms.filter((atom) => atom.isInput).forEach(sizeField);
  showSizeStatus();
}
