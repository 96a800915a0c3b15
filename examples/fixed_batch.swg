shapewright graph 1
opset 18

# A class token goes before 4 patches, which then are split into 2 heads. All of it is for a batch of 1.
graph fixed_batch(patches: float32[1, 4, 6]) {
  token = float32[1, 1, 6]{1, 2, 3, 4, 5, 6}
  tokens = Concat(token, patches, axis=1)
  heads = Reshape(tokens, [1, 5, 2, 3])
  weights = Softmax(heads, axis=1)
  return weights
}
