// The C functions for contexts, and for what a custom op's callbacks may ask.
#include "engine/api/c/arena.h"

using namespace sw;
using namespace sw::c;

struct sw_shape_call : Tagged<Tag::shape_call> {
  ShapeCall& call;
  Arena& arena;
};

struct sw_kernel_call : Tagged<Tag::kernel_call> {
  KernelCall& call;
};

namespace {

void throw_if_failed(sw_status* status) {
  const std::unique_ptr<sw_status, void (*)(sw_status*)> owned(status, sw_status_free);
  if (status) throw Error(sw_status_message(status));
}

void call_shape(const sw_custom_op& op, ShapeCall& call) {
  Arena arena;
  const auto attributes = arena.keep_attributes(&call, call.attributes());
  const sw_call_info info{call.input_count(), call.output_count(), attributes.data(), attributes.size(),
                          nullptr};
  sw_shape_call handle{{}, call, arena};
  throw_if_failed(op.shape(op.user, &info, &handle));
}

void call_kernel(const sw_custom_op& op, KernelCall& call) {
  std::vector<OwnedTensor> owned;
  std::vector<const DLManagedTensor*> inputs;
  for (const Tensor& input : call.inputs())
    inputs.push_back(
        owned.emplace_back(input.element == ElementType::unknown ? nullptr : input.to_dlpack()).get());
  Arena arena;
  const auto attributes = arena.keep_attributes(&call, call.attributes());
  const sw_call_info info{inputs.size(), call.output_count(), attributes.data(), attributes.size(),
                          inputs.data()};
  sw_kernel_call handle{{}, call};
  throw_if_failed(op.kernel(op.user, &info, &handle));
}

}  // namespace

sw_status* sw_context_create(sw_context** context) {
  return guarded([&] {
    sw_context*& result = required(context, "context");
    result = new sw_context();
  });
}

void sw_context_free(sw_context* context) {
  if (context && context->tag == Tag::context) delete context;
}

sw_status* sw_context_add_op(sw_context* context, const sw_custom_op* op) {
  return guarded([&] {
    const sw_custom_op given = read_sized(&required(op, "op"), "op");
    ShapeFunction shape;
    KernelFunction kernel;
    if (given.shape) shape = [given](ShapeCall& call) { call_shape(given, call); };
    if (given.kernel) kernel = [given](KernelCall& call) { call_kernel(given, call); };
    required(context, "context").context.add_op(text(given.op, "op->op"), shape, kernel);
  });
}

sw_status* sw_context_add_rules(sw_context* context, const char* text) {
  return guarded([&] { required(context, "context").context.add_rules(c::text(text, "text")); });
}

sw_status* sw_shape_call_input(sw_shape_call* call, size_t index, int* element, const sw_dim** shape,
                               size_t* rank) {
  return guarded([&] {
    const ShapeCall& own = required(call, "call").call;
    const bool is_given = own.has_input(index);
    const Shape dims = is_given ? own.shape(index) : Shape();
    required(element, "element") = is_given ? static_cast<int>(own.element(index)) : 0;
    required(shape, "shape") = call->arena.keep_each(dims);
    required(rank, "rank") = dims.size();
  });
}

sw_status* sw_shape_call_integers(sw_shape_call* call, size_t index, const sw_dim** list, size_t* count) {
  return guarded([&] {
    const std::vector<Dim> integers = required(call, "call").call.integers(index);
    required(list, "list") = call->arena.keep_each(integers);
    required(count, "count") = integers.size();
  });
}

sw_status* sw_shape_call_require(sw_shape_call* call, sw_dim condition, const char* complaint) {
  return guarded(
      [&] { required(call, "call").call.require(dim_of(condition), text(complaint, "complaint")); });
}

sw_status* sw_shape_call_data_size(sw_shape_call* call, const sw_dim* at_most, sw_dim* size) {
  return guarded([&] {
    const Dim made =
        required(call, "call").call.data_size(at_most ? std::optional(dim_of(*at_most)) : std::nullopt);
    required(size, "size") = call->arena.keep(made);
  });
}

sw_status* sw_shape_call_set_output(sw_shape_call* call, size_t index, int element, const sw_dim* shape,
                                    size_t rank) {
  return guarded([&] {
    required(call, "call")
        .call.set_output(index, static_cast<ElementType>(element), dims_of(shape, rank, "shape"));
  });
}

sw_status* sw_kernel_call_output(sw_kernel_call* call, size_t index, const int64_t* dims, size_t rank,
                                 void** data) {
  return guarded([&] {
    const auto shape = dims ? std::optional(std::vector(dims, dims + rank)) : std::nullopt;
    required(data, "data") = required(call, "call").call.output(index, shape).bytes.data();
  });
}
