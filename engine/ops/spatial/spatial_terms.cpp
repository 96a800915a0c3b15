// The terms of convolutions and of `AveragePool`. The geometry is that of sliding_window.h, with symbols for
// the attributes.
#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

Index joined(Index first, std::span<const Expr> rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

struct Windows {
  Windows(TermContext& op, const Shape& input, Index taps)
      : image(input.begin() + 2, input.end()),
        kernel(std::move(taps)),
        mode(op.word("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"})),
        strides(op.integers("strides", image.size(), 1, 1)),
        dilations(op.integers("dilations", image.size(), 1, 1)),
        pads(2 * image.size(), 0) {
    if (mode == "NOTSET") {
      pads = op.integers("pads", pads.size(), 0, 0);
    } else {
      op.only_default("pads", pads);
    }
  }

  bool is_same() const { return mode.starts_with("SAME"); }
  Expr reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  Expr padded(size_t axis) const { return image[axis] + pads[axis] + pads[image.size() + axis]; }
  void split(size_t axis, Expr total) {
    pads[axis] = trunc_div(mode == "SAME_UPPER" ? total : total + 1, 2);
    pads[image.size() + axis] = total - pads[axis];
  }
  /// Where a tap of a window lies, counted from the start of the image.
  Index place(std::span<const Expr> window, std::span<const Expr> tap) const {
    Index all;
    for (size_t axis = 0; axis < image.size(); ++axis)
      all.push_back(window[axis] * strides[axis] + tap[axis] * dilations[axis] - pads[axis]);
    return all;
  }
  Expr is_inside(const Index& at, bool with_pads = false) const {
    Expr holds = 1;
    for (size_t axis = 0; axis < image.size(); ++axis) {
      const Expr own = with_pads ? at[axis] + pads[axis] : at[axis];
      holds = holds && ge(own, 0) && lt(own, with_pads ? padded(axis) : image[axis]);
    }
    return holds;
  }

  Shape image;
  Index kernel;
  std::string mode;
  Index strides;
  Index dilations;
  Index pads;
};

struct Convolution {
  explicit Convolution(TermContext& op)
      : input(op.input(0, op.common_type(is_float), 3, kMostAxes)),
        weights(op.input(1, input->type, input->shape.size(), input->shape.size())),
        groups(op.integer("group", 1, 1)),
        windows(op, input->shape, {weights->shape.begin() + 2, weights->shape.end()}) {
    op.only_default("kernel_shape", windows.kernel);
    op.limit(eq(floor_mod(weights->shape[0], groups), 0));
    for (const Expr extent : weights->shape) op.limit(gt(extent, 0));
  }

  TensorRef input;
  TensorRef weights;
  Expr groups;
  Windows windows;
};

void convolution(TermContext& op) {
  Convolution node(op);
  Windows& windows = node.windows;
  const Expr filters = node.weights->shape[0];
  const Expr channels = node.weights->shape[1];  // of one group
  op.require(eq(node.input->shape[1], channels * node.groups));
  const TensorRef bias = op.input_or_zeros(2, node.input->type, {filters});
  Shape shape{node.input->shape[0], filters};
  for (size_t axis = 0; axis < windows.image.size(); ++axis) {
    const Expr stride = windows.strides[axis];
    if (windows.is_same()) {
      shape.push_back(ceil_div(windows.image[axis], stride));
      const Expr needed = (shape.back() - 1) * stride + windows.reach(axis) - windows.image[axis];
      windows.split(axis, select(lt(needed, 0), needed + 1, needed));
      op.require(gt(windows.image[axis], 0));
    } else {
      shape.push_back(floor_div(windows.padded(axis) - windows.reach(axis), stride) + 1);
      op.require(ge(windows.padded(axis), windows.reach(axis)));
    }
  }
  op.set_result(node.input->type, shape, [=](const Index& index) {
    const Expr group = floor_div(index[1], floor_div(filters, node.groups));
    const auto summand = [=](const Index& tap) {
      const Index at = node.windows.place(std::span(index).subspan(2), std::span(tap).subspan(1));
      const ElementTerm element = read(node.input, joined({index[0], group * channels + tap[0]}, at));
      return either(node.windows.is_inside(at), element, constant(0)) *
             read(node.weights, joined({index[1]}, tap));
    };
    return sum(joined({channels}, node.windows.kernel), summand) + read(bias, {index[1]});
  });
}

void transposed_convolution(TermContext& op) {
  Convolution node(op);
  Windows& windows = node.windows;
  const size_t rank = windows.image.size();
  const Expr channels = floor_div(node.weights->shape[0], node.groups);  // both of one group
  const Expr filters = node.weights->shape[1];
  op.require(eq(node.input->shape[1], node.weights->shape[0]));
  const TensorRef bias = op.input_or_zeros(2, node.input->type, {filters * node.groups});
  const Index extra = op.integers("output_padding", rank, 0, 0);
  const bool is_stated = op.length("output_shape", {0, rank}) > 0;
  const Index wanted = is_stated ? op.integers("output_shape", rank, std::nullopt, 1) : Index();
  Shape shape{node.input->shape[0], filters * node.groups};
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr whole = (windows.image[axis] - 1) * windows.strides[axis] + windows.reach(axis) + extra[axis];
    if (is_stated || windows.is_same()) {
      shape.push_back(is_stated ? wanted[axis] : min(windows.image[axis] * windows.strides[axis], whole));
      windows.split(axis, max(whole - shape.back(), 0));
    } else {
      shape.push_back(whole - windows.pads[axis] - windows.pads[rank + axis]);
    }
    op.require(gt(shape.back(), 0));
  }
  // It sums over the channels of a group, the positions of the input and the taps.
  op.set_result(node.input->type, shape, [=](const Index& index) {
    const auto summand = [=](const Index& at) {
      const Expr channel = floor_div(index[1], filters) * channels + at[0];
      const auto window = std::span(at).subspan(1, rank);
      const auto tap = std::span(at).last(rank);
      const Index reached = node.windows.place(window, tap);
      Expr is_here = 1;
      for (size_t axis = 0; axis < rank; ++axis) is_here = is_here && eq(reached[axis], index[2 + axis]);
      return either(is_here, read(node.input, joined({index[0], channel}, window)), constant(0)) *
             read(node.weights, joined({channel, floor_mod(index[1], filters)}, tap));
    };
    return sum(joined(joined({channels}, node.windows.image), node.windows.kernel), summand) +
           read(bias, {index[1]});
  });
}

void average_pool(TermContext& op) {
  const TensorRef input = op.input(0, op.common_type(is_float), 3, kMostAxes);
  const size_t rank = input->shape.size() - 2;
  const Windows windows(op, input->shape, op.integers("kernel_shape", rank, std::nullopt, 1));
  if (windows.is_same()) throw CannotRun{"the term of AveragePool does not cover this 'auto_pad'"};
  op.only_default("ceil_mode", Expr(0));
  const bool counts_pads = op.flag("count_include_pad", false);
  Shape shape{input->shape[0], input->shape[1]};
  for (size_t axis = 0; axis < rank; ++axis) {
    op.limit(lt(windows.pads[axis], windows.kernel[axis]) &&
             lt(windows.pads[rank + axis], windows.kernel[axis]));
    // What a window that is longer than the padded image divides by depends on the opset.
    op.limit(ge(windows.padded(axis), windows.reach(axis)));
    op.require(eq(input->shape[0], 0) || gt(windows.image[axis], 0));
    shape.push_back(trunc_div(windows.padded(axis) - windows.reach(axis), windows.strides[axis]) + 1);
    op.require(ge(shape.back(), 0));
  }
  op.set_result(input->type, shape, [=](const Index& index) {
    const auto element = [=](const Index& tap) {
      const Index at = windows.place(std::span(index).subspan(2), tap);
      return either(windows.is_inside(at), read(input, joined({index[0], index[1]}, at)), constant(0));
    };
    const auto counts = [=](const Index& tap) {
      const Index at = windows.place(std::span(index).subspan(2), tap);
      return either(windows.is_inside(at, counts_pads), constant(1), constant(0));
    };
    return sum(windows.kernel, element) / sum(windows.kernel, counts);
  });
}

}  // namespace

std::span<const OpTerm> spatial_terms() {
  static constexpr OpTerm kTerms[] = {
      {"Conv", convolution, OpTerm::reals},
      {"ConvTranspose", transposed_convolution, OpTerm::reals},
      {"AveragePool", average_pool, OpTerm::reals, OpTerm::plain, 7},
  };
  return kTerms;
}

}  // namespace shapewright::terms
