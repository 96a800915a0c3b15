// Places a few dozen boxes in rows, so that edges run downwards and seldom cross.

const GAP = { row: 22, box: 14, wire: 9 };

/** Gives each box a `row`. An edge that closes a cycle is left out of the result. */
function assignRows(boxes, edges) {
  const order = [];
  const seen = new Set();
  const visit = (box) => {
    if (seen.has(box)) return;
    seen.add(box);
    for (const edge of edges) if (edge.to === box) visit(edge.from);
    order.push(box);
  };
  boxes.forEach(visit);
  const forward = edges.filter(({ from, to }) => order.indexOf(from) < order.indexOf(to));
  const above = (box) => forward.filter(({ to }) => to === box).map(({ from }) => from.row);
  const below = (box) => forward.filter(({ from }) => from === box).map(({ to }) => to.row);
  for (const box of order) box.row = Math.max(-1, ...above(box)) + 1;
  // A box sinks to its readers where that makes its edges no longer in all.
  for (const box of order.toReversed()) {
    const readers = below(box);
    if (readers.length >= Math.max(1, above(box).length)) box.row = Math.min(...readers) - 1;
  }
  return { order, forward };
}

/** The rows, in which a long edge has a box without width wherever it passes. */
function fillRows(order, edges) {
  const rows = Array.from({ length: Math.max(...order.map((box) => box.row)) + 1 }, () => []);
  const place = (box) => rows[box.row].push(Object.assign(box, { up: [], down: [] }));
  order.forEach(place);
  // The edges from one box run together for as long as they can.
  const wires = new Map(order.map((box) => [box, []]));
  for (const edge of edges) {
    const wire = wires.get(edge.from);
    edge.path = [edge.from];
    for (let row = edge.from.row + 1; row <= edge.to.row; row++) {
      if (row < edge.to.row && !wire[row]) place((wire[row] = { row, width: 0, height: 0 }));
      const [last, next] = [edge.path.at(-1), row < edge.to.row ? wire[row] : edge.to];
      if (!last.down.includes(next)) {
        last.down.push(next);
        next.up.push(last);
      }
      edge.path.push(next);
    }
  }
  return rows;
}

const mean = (values) => values.reduce((a, b) => a + b) / values.length;

/** Puts each box as near its `wish` as the order allows: boxes that collide move as one block. */
function pack(row) {
  const blocks = [];
  let offset = 0;
  row.forEach((box, at) => {
    const left = row[at - 1];
    if (left) offset += (left.width + box.width) / 2 + (left.width && box.width ? GAP.box : GAP.wire);
    box.offset = offset;
    blocks.push({ boxes: [box], shift: box.wish - offset });
    while (blocks.length > 1 && blocks.at(-2).shift > blocks.at(-1).shift) {
      const boxes = blocks.splice(-2).flatMap((block) => block.boxes);
      blocks.push({ boxes, shift: mean(boxes.map((member) => member.wish - member.offset)) });
    }
  });
  for (const { boxes, shift } of blocks) for (const box of boxes) box.x = box.offset + shift;
}

/** Pulls each box towards its neighbours. The early sweeps may reorder a row. */
function spread(rows) {
  for (const row of rows) pack(row.map((box) => Object.assign(box, { wish: 0 })));
  for (let sweep = 0; sweep < 30; sweep++) {
    const goesDown = sweep % 2 === 0;
    for (const row of goesDown ? rows : rows.toReversed()) {
      for (const box of row) {
        const near = sweep >= 6 ? [...box.up, ...box.down] : goesDown ? box.up : box.down;
        box.wish = near.length > 0 ? mean(near.map(({ x }) => x)) : box.x;
      }
      if (sweep < 8) row.sort((a, b) => a.wish - b.wish);
      pack(row);
    }
  }
}

/** A long edge runs straight down for as long as there is room. */
function straighten(rows) {
  for (const row of rows) {
    row.forEach((box, at) => {
      if (box.width > 0 || box.up[0].width > 0) return;
      const [left, right] = [row[at - 1], row[at + 1]];
      const least = left ? left.x + left.width / 2 + GAP.wire : -Infinity;
      const most = right ? right.x - right.width / 2 - GAP.wire : Infinity;
      box.x = Math.max(least, Math.min(most, box.up[0].x));
    });
  }
}

/** The point on the box's upper or lower side that is nearest to `x`. */
const facing = (box, x) => Math.max(box.x - box.width / 3, Math.min(box.x + box.width / 3, x));

/** Where the edges arrive at `box`: each as far as it can below where it comes from, and none on another. */
function portsOf(box) {
  const arrivals = box.up.toSorted((a, b) => a.x - b.x);
  const width = Math.min(4, box.width / (arrivals.length + 1) - GAP.box);
  const ports = arrivals.map((from) => ({ from, width, wish: facing(box, from.x) }));
  pack(ports);
  return ports;
}

/** SVG paths for an edge and for its head. */
function route(path) {
  const [from, to] = [path[0], path.at(-1)];
  const port = portsOf(to).find((entry) => entry.from === path.at(-2)).x;
  let [x, y] = [facing(from, path.length > 2 ? path[1].x : port), from.bottom];
  let text = `M${x} ${from.top + from.height}V${y}`;
  for (const box of path.slice(1)) {
    const [wanted, nextY] = box === to ? [port, to.top - 6] : [box.x, box.top];
    const nextX = Math.abs(wanted - x) < GAP.wire - 3 ? x : wanted; // a slight bend looks like a fault
    text += `C${x} ${(y + nextY) / 2 + 4} ${nextX} ${(y + nextY) / 2 - 4} ${nextX} ${nextY}`;
    [x, y] = [nextX, box.bottom];
    if (box !== to) text += `V${y}`;
  }
  return { line: text, head: `M${x - 3.5} ${to.top - 7}h7l-3.5 7z` };
}

/** Gives each of `boxes` ({width, height}) its middle `x` and its `top`, and routes `edges` ({from, to}). */
function layOut(boxes, edges) {
  const { order, forward } = assignRows(boxes, edges);
  const rows = fillRows(order, forward).filter((row) => row.length > 0);
  spread(rows);
  straighten(rows);
  const all = rows.flat();
  const left = Math.min(...all.map(({ x, width }) => x - width / 2)) - 2;
  let top = 0;
  for (const row of rows) {
    const bottom = top + Math.max(...row.map(({ height }) => height));
    for (const box of row) Object.assign(box, { x: box.x - left, top, bottom });
    top = bottom + GAP.row;
  }
  return {
    width: Math.max(...all.map(({ x, width }) => x + width / 2)) + 2,
    height: top - GAP.row,
    routes: forward.map((edge) => ({ edge, ...route(edge.path) })),
  };
}
