shapewright graph 1
opset 18

# What one might make of trim.swg by hand.
graph trim(audio: float32[batch, samples]) {
  trimmed = Slice(audio, [0], [-3], [1])
  return trimmed
}
