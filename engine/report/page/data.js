// The tables that page_tables.cpp writes, as objects. A phrase is a list of strings and sizes.

const raw = JSON.parse(document.getElementById("data").textContent);
const pick = (table, number) => (number === null ? null : table[number]);

// Each round of inference makes the symbols that depend on data anew. To the reader they are the same.
const symbolsByOrigin = new Map();
const atoms = raw.atoms.map(([kind, operands, symbol]) => {
  if (!symbol) return { kind, operands };
  const [name, isInput, origin, tensorId, low, high] = symbol;
  const key = [name, origin, tensorId].join("\n");
  if (!symbolsByOrigin.has(key)) {
    symbolsByOrigin.set(key, {
      kind,
      operands,
      name,
      isInput,
      origin,
      tensorId,
      low: BigInt(low),
      high: BigInt(high),
    });
  }
  return symbolsByOrigin.get(key);
});
const sizes = raw.sizes.map(([text, offset, terms, isCondition]) => ({
  text,
  isCondition,
  offset: BigInt(offset),
  terms: terms.map(([coefficient, atom]) => ({ coefficient: BigInt(coefficient), atom: atoms[atom] })),
}));
for (const atom of atoms) atom.operands = atom.operands.map((size) => sizes[size]);

const phrases = raw.phrases.map((row) =>
  row.map((piece) => (typeof piece === "string" ? piece : sizes[piece])),
);

// A tensor has one entry for each state in which it was seen. They share the id.
const tensors = raw.tensors.map(([id, name, type, value, isConstant]) => ({
  id,
  name: raw.words[name],
  type: phrases[type],
  value: pick(phrases, value),
  isConstant: isConstant === 1,
}));
const tensorsOf = (numbers) => numbers.map((number) => pick(tensors, number));

// The nodes of a region come before the node that holds it.
const nodes = [];
const nodesOf = (numbers) => numbers.map((number) => nodes[number]);
const regionOf = ([name, inputs, members, outputs]) => ({
  name,
  inputs: tensorsOf(inputs),
  nodes: nodesOf(members),
  outputs: tensorsOf(outputs),
});
for (const [id, op, name, inputs, outputs, attributes, cuts, isShape, regions] of raw.nodes) {
  nodes.push({
    id,
    op: raw.words[op],
    name: raw.words[name],
    inputs: tensorsOf(inputs),
    outputs: tensorsOf(outputs),
    attributes: pick(phrases, attributes),
    cuts: pick(phrases, cuts),
    isShape: isShape === 1,
    regions: regions.map(regionOf),
  });
}

const operandsOf = (node) =>
  node.inputs.filter(Boolean).concat(node.regions.flatMap((region) => region.outputs));
const nameOf = (node) => node.name || node.outputs[0]?.name || node.op;

function append(map, key, item) {
  if (map.has(key)) map.get(key).push(item);
  else map.set(key, [item]);
}

/** A graph with its indexes, all by tensor id. `homes` has the regions around a tensor, outermost first. */
function indexGraph(row) {
  const graph = { ...regionOf(row), all: [] };
  for (const index of ["tensors", "producers", "readers", "homes"]) graph[index] = new Map();
  const visit = (region, home) => {
    const define = (tensor) => {
      graph.tensors.set(tensor.id, tensor);
      if (home.length > 0) graph.homes.set(tensor.id, home);
    };
    region.inputs.forEach(define);
    for (const node of region.nodes) {
      graph.all.push(node);
      for (const inner of node.regions) visit(inner, [...home, { node, region: inner }]);
      for (const operand of new Set(operandsOf(node))) {
        append(graph.readers, operand.id, node);
        graph.tensors.set(operand.id, operand);
      }
      node.outputs.forEach(define);
      for (const output of node.outputs) graph.producers.set(output.id, node);
    }
    for (const output of region.outputs) graph.tensors.set(output.id, output);
  };
  visit(graph, []);
  return graph;
}
const original = indexGraph(raw.original);
const result = indexGraph(raw.result);

const MARKS = ["context", "removed", "unused", "added", "changed"];
function pictureOf(row) {
  const marks = new Map();
  for (let at = 1; at < row.length; at += 2) marks.set(nodes[row[at]], MARKS[row[at + 1]]);
  return { marks, leftOut: row[0] };
}

const rules = raw.rules.map(([name, isProved, definition, isRounding]) => ({
  name,
  isProved,
  definition,
  isRounding,
  steps: [],
}));
const stepsByTensor = new Map();
const steps = raw.steps.map(
  ([rule, before, after, unused, pictureBefore, pictureAfter, claims, label, kept]) => {
    const step = {
      number: label,
      rule: rules[rule],
      before: nodesOf(before),
      after: nodesOf(after),
      kept: nodesOf(kept),
      unused: nodesOf(unused),
      pictures: () => [pictureOf(pictureBefore), pictureOf(pictureAfter)],
      claims: () =>
        claims.map(([condition, rung, facts, about]) => ({
          condition: sizes[condition],
          rung: raw.words[rung],
          about: raw.words[about],
          facts: facts.map(([fact, origin]) => ({ condition: sizes[fact], origin: raw.words[origin] })),
        })),
    };
    step.rule.steps.push(step);
    for (const node of [...step.before, ...step.after, ...step.unused]) {
      for (const { id } of node.outputs) {
        if (stepsByTensor.get(id)?.at(-1) !== step) append(stepsByTensor, id, step);
      }
    }
    return step;
  },
);

/** The rules and passes that took a step, the proved ones first. */
const groups = rules.filter((rule) => rule.steps.length > 0).sort((a, b) => b.isProved - a.isProved);

const missesByNode = new Map();
for (const [node, rule, reason, condition, counterexample] of raw.misses) {
  append(missesByNode, node, {
    rule: rules[rule],
    reason: raw.words[reason],
    condition: pick(sizes, condition),
    counterexample: raw.words[counterexample],
  });
}

const slices = raw.slices.map(([before, after, kindBefore, kind, reason]) => ({
  before: pick(nodes, before),
  after: pick(nodes, after),
  id: nodes[before ?? after].outputs[0].id,
  kindBefore,
  kind,
  reason,
}));
const requirements = raw.requires.map(([condition, origin]) => ({ condition: sizes[condition], origin }));
const offers = raw.offers.map(([size, slices, reshapes, checks, ranks]) => ({
  assumption: sizes[size],
  slices,
  reshapes,
  checks,
  ranks,
}));
