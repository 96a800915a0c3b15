shapewright graph 1
opset 18

# Three ways for a dimension to be dynamic.
graph detect(scores: float32[n], audio: float32[samples]) {
  # It follows the size of an input.
  best = Slice(scores, [0], [4])

  # It depends on the values in a tensor.
  strong = Greater(scores, 0.5)
  found = NonZero(strong)

  # It comes from an op that Shapewright does not know.
  filtered = my.Filter(audio)
  louder = Mul(filtered, 2.0)
  return best, found, louder
}
