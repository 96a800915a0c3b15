# Each construct of version 1 of the text form. syntax.txtpb is the ONNX model that it stands for.
shapewright graph 1
ir_version 11
opset 18
opset local 1
opset "odd domain" 2
metadata shapewright.requires "n >= 2 and dim(\"a, b\") <= 512"
metadata "escapes" "\" \\ \n \r \t \x41 é"
~"\x12\x04mine"

graph main(
    x ~"\x1a\x03doc": float32[n, ?, -1, max(n - 1, 0), "a, b", dim("a, b") + 1, "7", 3 ~"\x1a\x01C"] ~"2\x05IMAGE",
    "return": bool[],
    any_rank: bool,
    untyped: ?,
    bare,
    "größe": map<string, sequence<optional<float16>>>,
    /a/b.0: sparse<int8[2, 3]>,
    onnx::Add_1: unknown[2],
    future: type99,
    k: int64[1] = [3],
    m: int64[]) ~"R\x03doc" {
  m = 4
  integer = -3; real = 0.5; truth = true
  integers = [1, 2]; reals = [1, 0.5]; truths = [true, false]; none = []
  declared: int32[2] = {1, 2}
  narrowed: int32[] = 3
  filled = uint8[2, 3]{7}
  odd = float32[6]{inf, -inf, nan, -0.0, 1e-07, 0x7fc00001}
  words = string[2]{"a\"b", "\xff"} ~"b\x03doc"
  i8 = int8[1]{-128}; i16 = int16[1]{-2}; u16 = uint16[1]{65535}; u32 = uint32[1]{1}
  u64 = uint64[1]{18446744073709551615}
  f16 = float16[1]{1.5}; bf16 = bfloat16[1]{1.5}; f64 = float64[1]{0.1}
  i2 = int2[4]{"e4"}; u2 = uint2[4]{"e4"}; i4 = int4[4]{"2143"}; u4 = uint4[2]{"21"}
  c64 = complex64[]{"0000803f00000040"}; c128 = complex128[]{"000000000000f03f0000000000000040"}
  f4 = float4e2m1[2]{"21"}; e8 = float8e8m0[]{"7f"}
  e4 = float8e4m3fn[]{"38"}; e4z = float8e4m3fnuz[]{"40"}; e5 = float8e5m2[]{"3c"}; e5z = float8e5m2fnuz[]{"40"}
  flat = sparse float32[2, 3]{[1.5, 2.5], [1, 5]}
  coordinates = sparse int32[2, 3]{[7, 9], int64[2, 2]{0, 1, 1, 2}}

  late = Neg(early) as "my node" ~"2\x03doc"  # nodes may come in any order
  early: float32[1] = Slice(reals, [1], [2], _, [1]) as cut
  values, _ = TopK(reals, [1])
  called = local.Leak(late, alpha=0.25)
  overloaded = local.Leak: fast(late)
  = local.Print(called)
  other: float32[n] = "odd domain"."odd op"(
      int=1, float=1.0, string="edge", "odd name"=-2,
      ints=[1, 0], floats=[0.5, 2.0], strings=["a", "b"],
      no_ints=[], no_floats=[]: floats, no_strings=[]: strings, no_graphs=[]: graphs,
      tensor=int64[1]{3}, sparse=sparse int64[3]{[5], [2]}, type=type sequence<bool>,
      graph=graph (i: int64[], go) { return go }, graphs=[graph a { return x }, graph b {}],
      passed ~"j\x03doc"=_: tensors, numbered=_: 14)
  y = If("return", then_branch=graph yes {
    x = Neg(called)  # it hides the outer x
    return x
  }, else_branch=graph {
    z = Abs(overloaded)
    return z
  })
  return y: float32[1], values, other
}

function local.Leak<beta, alpha=0.5>(input) ~"B\x03doc" {
  opset 18
  output = LeakyRelu(input, alpha=@alpha: float)
  return output
}

function local.Leak: fast(input) {
  output = Relu(input)
  return output
}
