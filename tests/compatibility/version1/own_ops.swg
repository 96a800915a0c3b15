# The ops of our own domain, and the facts in the metadata, as version 1 stores them.
shapewright graph 1
opset 18
opset shapewright 1
metadata shapewright.requires "n >= 2 and n % 2 == 0"

graph (x: float32[n, 6], flat: int64[3]) {
  static = shapewright.StaticSlice(x, axes=[0, 1], starts=["n - 1", "1"], counts=["n // 2", "2"], steps=["-2", "3"])
  constant = shapewright.StaticSlice(x, axes=[1], starts=[5], counts=[3], steps=[-1])
  strided = shapewright.StridedSlice(x, [0, 0, 4], [0, 0, 0], [1, 1, -2], ellipsis_mask=1, new_axis_mask=2, end_mask=4)
  shrunk = shapewright.StridedSlice(x, [1, 3], [2, 4], [1, 1], shrink_axis_mask=1, begin_mask=2)
  sized = shapewright.SizedSlice(x, [1, 2], [-1, 3])
  unravelled = shapewright.UnravelIndex(flat, [4, 5])
  return static, constant, strided, shrunk, sized, unravelled
}
