// Reading the operands and attributes that many definitions have in common.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The shape of an input that must have this rank: fresh sizes if it is not known.
Shape shape_of_rank(OpContext& op, size_t index, size_t rank);

/// The value of an integer input of one element, if it is followed.
std::optional<Expr> scalar_operand(const OpContext& op, size_t index);
/// The same for a value that becomes a dimension: required to be nonnegative, and fresh if not followed.
Expr size_operand(OpContext& op, size_t index);
/// The same for an input that lists `count` sizes.
Shape sizes_operand(OpContext& op, size_t index, size_t count);

/// An integer attribute that must be at least 1.
int64_t positive_attribute(const OpContext& op, std::string_view name,
                           std::optional<int64_t> fallback = std::nullopt);
/// The attribute `axis`, counted from 0.
size_t axis_attribute(const OpContext& op, std::optional<int64_t> fallback, size_t rank);
/// Which of `choices` a string attribute is. The first is its default.
size_t choice_attribute(const OpContext& op, std::string_view name,
                        std::initializer_list<const char*> choices);
/// An attribute that names an element type.
ElementType element_attribute(const OpContext& op, std::string_view name, ElementType fallback);
/// The number of entries in a list attribute of any kind; 0 if it is absent.
int64_t list_length(const OpContext& op, std::string_view name);

/// The element type that the inputs from `first` on must share.
ElementType shared_element(const OpContext& op, size_t first = 0);
/// `result`, which holds while `size` is exact in float32; a fresh size if the contract does not grant that.
Expr if_exact_in_float(OpContext& op, Expr size, Expr result);

/// Gives `output` the element type and, if it is known, the shape of `input`.
void copy_tensor_type(OpContext& op, size_t input, size_t output);
/// The definition of an op whose first output has the type of its first input.
void like_first_input(OpContext& op);

/// For what the spec demands and ONNX Runtime does not check: CannotRun if `condition` is plainly false, as
/// it is or is not in the executor, but never a fact.
void expect(Expr condition, const char* complaint);
/// The same for the shape of an input, if the node has it.
void expect_shape(const OpContext& op, size_t index, const Shape& wanted);
/// Requires that an input has this shape, if the node has it.
void require_shape(OpContext& op, size_t index, const Shape& wanted);

}  // namespace shapewright
