shapewright graph 1
opset 18

# Three idioms of transformer exports. Each computes a slice's bounds from shapes at run time.
graph rotate_half(x: float32[batch, seq, 8]) {
  # x + table[:seq]
  table = float32[512, 8]{0.125}
  length = Shape(x, start=1, end=2)
  positions = Slice(table, [0], length, [0])
  placed = Add(x, positions)

  # concat(-x[..., width // 2:], x[..., :width // 2])
  width = Shape(placed, start=2)
  half = Div(width, [2])
  low = Slice(placed, [0], half, [-1])
  high = Slice(placed, half, width, [-1])
  negated = Neg(high)
  rotated = Concat(negated, low, axis=-1)

  # x[:, :seq - 1][..., ::2]
  last = Sub(length, [1])
  history = Slice(rotated, [0], last, [1])
  y = Slice(history, [0], width, [2], [2])
  return y
}
