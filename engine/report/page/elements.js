// Making elements. Text from the model only ever becomes text nodes and attribute values.

/** `h("a.link", {href}, child...)`. A child is a string, an element, a list of these, or nothing. */
function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part?.constructor === Object) {
      for (const [name, value] of Object.entries(part)) {
        if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
        else if (value !== undefined && value !== false) element.setAttribute(name, value);
      }
    } else if (part !== null && part !== undefined && part !== false) {
      element.append(part);
    }
  }
  return element;
}

const $ = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const separated = (items, separator = ", ") => items.map((item, at) => [at > 0 && separator, item]);

/** The end of a path-like name tells most. */
function shortName(name, most = 28) {
  const letters = Array.from(name.length > most ? name.replace(/_output_0$/, "") : name);
  if (letters.length <= most) return letters.join("");
  const end = letters.slice(1 - most).join("");
  const slash = end.indexOf("/");
  return `…${slash >= 0 && slash < most / 2 ? end.slice(slash) : end}`;
}

const tensorLink = (id, name, most) =>
  h("a.name", { href: `#tensor/${id}`, title: name }, shortName(name, most));
const stepLink = (step, ...content) => h("a", { href: `#step/${step.number}` }, content);
const chip = (kind, text = kind) => h(`span.chip.${kind}`, text);
const proofChip = (rule) =>
  rule.isProved ? chip("proved", rule.isRounding ? "proved, rounding" : "proved, exact") : chip("tested");
const panel = (title, ...content) => h("section.panel", h("h3", title), content);
const note = (...content) => h("p.note", content);

const nodesByName = new Map([...result.all, ...original.all].map((node) => [nameOf(node), node]));

/** A message of the engine, in which each "node 'name' (Op)" becomes a link. */
function linked(message) {
  const link = (name) => {
    const output = nodesByName.get(name)?.outputs[0];
    return output ? tensorLink(output.id, name, 44) : `'${name}'`;
  };
  return message
    .split(/(?<=\bnode (?:for )?)'(.*?)'(?= \()/)
    .map((part, at) => (at % 2 === 1 ? link(part) : part));
}

/** A message in which a rule's own words are quoted. */
const withCode = (message) =>
  message.split(/'(.*?)'/).map((part, at) => (at % 2 === 1 ? h("code", part) : part));

/** A list that starts short. `make` gives an item's element, and `place` the element around the button. */
function growing(container, items, make, first, place = (button) => button) {
  const show = (from, count) => {
    const end = Math.min(from + count, items.length);
    container.append(...items.slice(from, end).map(make));
    if (end === items.length) return;
    const onclick = () => {
      more.remove();
      show(end, 500);
    };
    const label = `Show ${number(Math.min(500, items.length - end))} more`;
    const more = place(h("button.more", { type: "button", onclick }, label));
    container.append(more);
  };
  show(0, first);
  return container;
}

/** A command's words, which a click copies. */
function copyable(text) {
  const onclick = async (event) => {
    const button = event.currentTarget;
    getSelection().selectAllChildren(button.previousSibling);
    const copied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    button.textContent = copied ? "Copied" : "Selected";
  };
  return h("span.copyable", h("code", text), h("button", { type: "button", onclick }, "Copy"));
}

const assumeFlag = (condition) => `--assume '${condition.text.replaceAll("'", "'\\''")}'`;
