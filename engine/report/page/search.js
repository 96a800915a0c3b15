// Finds tensors by their own name, their node's name or its op, in the original and in the result.

const MOST_FOUND = 40;
let searchIndex = null;
let matches = [];
let chosenMatch = 0;

function buildSearchIndex() {
  const entries = new Map();
  for (const graph of [original, result]) {
    for (const [id, tensor] of graph.tensors) {
      if (entries.has(id)) continue;
      const node = graph.producers.get(id);
      const op = node?.op ?? (tensor.isConstant ? "constant" : "input");
      const names = [tensor.name, node?.name ?? ""].map((name) => name.toLowerCase());
      entries.set(id, { tensor, op, names, text: [...names, op.toLowerCase()].join("\n") });
    }
  }
  return [...entries.values()];
}

/** Each word must occur. A whole name comes first, then the end of one, then the op; constants come last. */
function search(query) {
  searchIndex ??= buildSearchIndex();
  const wanted = query.trim().toLowerCase();
  // Names are shown with their quotes and backslashes escaped, and may be typed either way.
  const words = wanted.split(/\s+/).map((word) => [word, word.replace(/["\\]/g, "\\$&")]);
  const rank = ({ names, op, tensor }) => {
    if (names.includes(wanted)) return 0;
    if (tensor.isConstant) return 4;
    return names.some((name) => name.endsWith(wanted)) ? 1 : op.toLowerCase() === wanted ? 2 : 3;
  };
  return searchIndex
    .filter(({ text }) => words.every((forms) => forms.some((form) => text.includes(form))))
    .map((entry) => [rank(entry), entry])
    .sort(([a], [b]) => a - b)
    .map(([, entry]) => entry);
}

function closeSearch() {
  $("found").hidden = true;
  $("search").setAttribute("aria-expanded", false);
}

function openMatch({ tensor }) {
  location.hash = `#tensor/${tensor.id}`;
  $("search").blur();
}

function drawMatches() {
  const option = (entry, at) =>
    h(
      ".match",
      { role: "option", "aria-selected": String(at === chosenMatch), onmousedown: () => openMatch(entry) },
      h("b", entry.op),
      h("code", { title: entry.tensor.name }, shortName(entry.tensor.name, 52)),
      fateChip(entry.tensor.id),
    );
  const more = matches.length - MOST_FOUND;
  const ending =
    matches.length === 0 ? "No tensor or node has that name." : `${number(more)} more. Add a word.`;
  $("found").replaceChildren(...matches.slice(0, MOST_FOUND).map(option));
  if (matches.length === 0 || more > 0) $("found").append(note(ending));
  $("found").hidden = false;
  $("search").setAttribute("aria-expanded", true);
  $("found").children[chosenMatch].scrollIntoView({ block: "nearest" });
}

function startSearch() {
  const field = $("search");
  const update = () => {
    const isBlank = field.value.trim() === "";
    [matches, chosenMatch] = [isBlank ? [] : search(field.value), 0];
    if (isBlank) closeSearch();
    else drawMatches();
  };
  field.addEventListener("input", update);
  field.addEventListener("focus", update);
  field.addEventListener("blur", closeSearch);
  field.addEventListener("keydown", (event) => {
    const shown = Math.min(matches.length, MOST_FOUND);
    const move = { ArrowDown: 1, ArrowUp: shown - 1 }[event.key];
    if (shown === 0) return;
    if (event.key === "Enter") openMatch(matches[chosenMatch]);
    if (move === undefined) return;
    event.preventDefault();
    chosenMatch = (chosenMatch + move) % shown;
    drawMatches();
  });
}
