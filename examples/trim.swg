shapewright graph 1
opset 18

# audio[:len(audio) - 3], as an exporter writes it. That is audio[:-3] only if there are 3 samples or more.
graph trim(audio: float32[batch, samples]) {
  length = Shape(audio, start=1)
  end = Sub(length, [3])
  trimmed = Slice(audio, [0], end, [1])
  return trimmed
}
