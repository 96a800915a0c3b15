// The C functions that make, change and walk a graph.
#include "engine/api/c/arena.h"

using namespace sw;
using namespace sw::c;

namespace {

Context context_of(const sw_context* context) {
  return context ? required(context, "context").context : Context();
}

LoadOptions load_options(const sw_load_options* given) {
  const sw_load_options options = read_sized(given, "options");
  return {texts(options.assume, options.assume_count, "assume"),
          texts(options.shapes, options.shape_count, "shapes"),
          options.freeze_initializers != 0,
          context_of(options.context),
          progress_of(options.progress, options.user),
          options.trust_names != 0,
          optional_text(options.signature),
          options.lazy != 0,
          options.map_weights != 0,
          text_or_empty(options.data_folder)};
}

template <class T>
std::vector<T> list_in(const sw_attribute& attribute) {
  const auto list = array(static_cast<const T*>(attribute.data), attribute.count, "an attribute's data");
  return {list.begin(), list.end()};
}

template <class T>
const T& one_in(const sw_attribute& attribute) {
  return required(static_cast<const T*>(attribute.data), "an attribute's data");
}

Tensor copy_of(const DLManagedTensor& given) {
  Tensor tensor = Tensor::from_dlpack(given);
  return tensor.owner || tensor.device != Device::cpu
             ? tensor
             : Tensor::copy(tensor.element, tensor.dims, tensor.bytes);
}

Attribute::Data data_of(const sw_attribute& attribute) {
  const char* const name = "an attribute's data";
  switch (attribute.kind) {
    case SW_ATTRIBUTE_INT: return one_in<int64_t>(attribute);
    case SW_ATTRIBUTE_FLOAT: return one_in<float>(attribute);
    case SW_ATTRIBUTE_STRING:
      return attribute.count == 0 ? "" : std::string(&one_in<char>(attribute), attribute.count);
    case SW_ATTRIBUTE_TENSOR: return copy_of(one_in<DLManagedTensor>(attribute));
    case SW_ATTRIBUTE_GRAPH: return one_in<sw_graph>(attribute).graph;
    case SW_ATTRIBUTE_INTS: return list_in<int64_t>(attribute);
    case SW_ATTRIBUTE_FLOATS: return list_in<float>(attribute);
    case SW_ATTRIBUTE_STRINGS:
      return texts(static_cast<const char* const*>(attribute.data), attribute.count, name);
    case SW_ATTRIBUTE_DIMS: return dims_of(static_cast<const sw_dim*>(attribute.data), attribute.count, name);
    default: throw Error(std::to_string(attribute.kind) + " is not a kind of attribute");
  }
}

/// Gives the caller the list that `read` makes of a handle.
template <class Handle, class Entry, class Read>
sw_status* give_list(const Handle* handle, const Entry** list, size_t* count, const Read& read) {
  return guarded([&] {
    const auto entries = read(required(handle, "the handle"));
    required(list, "list") = handle->arena->keep_each(entries);
    required(count, "count") = entries.size();
  });
}

/// Checks where the result goes before `make` changes the graph.
template <class Make>
sw_status* give_value(sw_graph* graph, const sw_value** value, const Make& make) {
  return guarded([&] {
    const sw_value*& result = required(value, "value");
    const Value made = make(required(graph, "graph").graph);
    result = graph->arena->keep(made);
  });
}

}  // namespace

sw_graph* sw::c::new_graph(Graph graph, std::shared_ptr<Arena> arena) {
  Arena* const place = arena.get();
  return new sw_graph{{}, std::move(graph), place, std::move(arena)};
}

sw_status* sw_graph_create(const sw_graph_options* options, sw_graph** graph) {
  return guarded([&] {
    sw_graph*& result = required(graph, "graph");
    const sw_graph_options given = read_sized(options, "options");
    GraphOptions chosen{.name = text_or_empty(given.name), .context = context_of(given.context)};
    if (given.opset != 0) chosen.opset = given.opset;
    for (const sw_size& domain : array(given.domains, given.domain_count, "domains"))
      chosen.domains[text(domain.name, "a domain")] = domain.value;
    result = new_graph(Graph(chosen));
  });
}

sw_status* sw_graph_load(const char* path, const sw_load_options* options, sw_graph** graph) {
  return guarded([&] {
    sw_graph*& result = required(graph, "graph");
    result = new_graph(Graph::load(text(path, "path"), load_options(options)));
  });
}

sw_status* sw_graph_from_bytes(const void* bytes, size_t size, const sw_load_options* options,
                               sw_graph** graph) {
  return guarded([&] {
    sw_graph*& result = required(graph, "graph");
    result = new_graph(
        Graph::from_bytes({text(static_cast<const char*>(bytes), "bytes"), size}, load_options(options)));
  });
}

void sw_graph_free(sw_graph* graph) {
  if (graph && graph->tag == Tag::graph && graph->owned) delete graph;
}

sw_status* sw_graph_save(const sw_graph* graph, const char* path) {
  return guarded([&] { required(graph, "graph").graph.save(text(path, "path")); });
}

sw_status* sw_graph_to_bytes(const sw_graph* graph, const void** bytes, size_t* size) {
  return guarded([&] {
    std::string written = required(graph, "graph").graph.to_bytes();
    required(size, "size") = written.size();
    required(bytes, "bytes") = (graph->arena->written = std::move(written)).data();
  });
}

sw_status* sw_graph_to_text(const sw_graph* graph, const char** text) {
  return guarded([&] {
    std::string written = required(graph, "graph").graph.to_text();
    required(text, "text") = (graph->arena->written = std::move(written)).c_str();
  });
}

sw_status* sw_graph_warnings(const sw_graph* graph, const char* const** list, size_t* count) {
  return give_list(graph, list, count, [](const sw_graph& own) { return own.graph.warnings(); });
}

sw_status* sw_graph_input(sw_graph* graph, const char* name, int element, const char* const* shape, int rank,
                          const sw_value** value) {
  return give_value(graph, value, [&](Graph& own) {
    const auto type = static_cast<ElementType>(element);
    return rank < 0 ? own.input(text_or_empty(name), type)
                    : own.input(text_or_empty(name), type, texts<DimSpec>(shape, rank, "shape"));
  });
}

sw_status* sw_graph_constant(sw_graph* graph, const char* name, DLManagedTensor* tensor,
                             const sw_value** value) {
  return give_value(graph, value, [&](Graph& own) {
    if (!required(tensor, "tensor").deleter) return own.constant(copy_of(*tensor), text_or_empty(name));
    Tensor data = Tensor::from_dlpack(*tensor);
    const auto holder =
        std::make_shared<std::pair<OwnedTensor, std::shared_ptr<const void>>>(nullptr, data.owner);
    data.owner = holder;
    Value made = own.constant(std::move(data), text_or_empty(name));
    holder->first.reset(tensor);
    return made;
  });
}

sw_status* sw_graph_integers(sw_graph* graph, const int64_t* values, size_t count, const sw_value** value) {
  return give_value(graph, value, [&](Graph& own) {
    const auto list = array(values, count, "values");
    return own.integers({list.begin(), list.end()});
  });
}

sw_status* sw_graph_add(sw_graph* graph, const sw_node_info* node, const sw_value** outputs) {
  return guarded([&] {
    const sw_node_info given = read_sized(&required(node, "node"), "node");
    const auto results = array(outputs, std::max<size_t>(given.output_count, 1), "outputs");
    NodeSpec spec{text(given.op, "op"),
                  {},
                  {},
                  std::vector<NodeSpec::Output>(results.size()),
                  text_or_empty(given.name)};
    for (size_t index = 0; given.stated && index < results.size(); ++index) {
      const auto& [name, element, shape, rank] = given.stated[index];
      spec.outputs[index] = {text_or_empty(name), static_cast<ElementType>(element),
                             rank < 0 ? std::nullopt : std::optional(texts<DimSpec>(shape, rank, "shape"))};
    }
    for (const sw_value* input : array(given.inputs, given.input_count, "inputs"))
      spec.inputs.push_back(input ? required(input, "an input").value : Value());
    for (const sw_attribute& attribute : array(given.attributes, given.attribute_count, "attributes"))
      spec.attributes.emplace_back(text(attribute.name, "an attribute's name"), data_of(attribute));
    const std::vector<Value> made = required(graph, "graph").graph.add(spec).outputs();
    for (size_t index = 0; index < made.size(); ++index) results[index] = graph->arena->keep(made[index]);
  });
}

sw_status* sw_graph_output(sw_graph* graph, const sw_value* value, const char* name) {
  return guarded(
      [&] { required(graph, "graph").graph.output(required(value, "value").value, text_or_empty(name)); });
}

sw_status* sw_graph_subgraph(sw_graph* graph, sw_graph** subgraph) {
  return guarded([&] {
    const Graph made = required(graph, "graph").graph.subgraph();
    required(subgraph, "subgraph") = graph->arena->keep(made);
  });
}

sw_status* sw_value_set_name(const sw_value* value, const char* name) {
  return guarded([&] { required(value, "value").value.set_name(text(name, "name")); });
}

sw_status* sw_graph_inputs(const sw_graph* graph, const sw_value* const** list, size_t* count) {
  return give_list(graph, list, count, [](const sw_graph& own) { return own.graph.inputs(); });
}

sw_status* sw_graph_outputs(const sw_graph* graph, const sw_value* const** list, size_t* count) {
  return give_list(graph, list, count, [](const sw_graph& own) { return own.graph.outputs(); });
}

sw_status* sw_graph_nodes(const sw_graph* graph, const sw_node* const** list, size_t* count) {
  return give_list(graph, list, count, [](const sw_graph& own) { return own.graph.nodes(); });
}

sw_status* sw_value_users(const sw_value* value, const sw_node* const** list, size_t* count) {
  return give_list(value, list, count, [](const sw_value& own) { return own.value.users(); });
}

sw_status* sw_graph_find(const sw_graph* graph, const char* name, const sw_value** value) {
  return give_value(const_cast<sw_graph*>(graph), value,
                    [&](const Graph& own) { return own.find(text(name, "name")); });
}

sw_status* sw_graph_opset(const sw_graph* graph, const char* domain, int64_t* version) {
  return guarded(
      [&] { required(version, "version") = required(graph, "graph").graph.opset(text_or_empty(domain)); });
}

sw_status* sw_value_describe(const sw_value* value, sw_value_info* info) {
  return guarded([&] {
    const Value& own = required(value, "value").value;
    Arena& arena = *value->arena;
    const Shape shape = own.has_shape() ? own.shape() : Shape();
    const auto contents = own.contents();
    write_sized(info,
                {0, arena.keep(own.name()), static_cast<int>(own.element()),
                 own.has_shape() ? static_cast<int>(shape.size()) : -1, arena.keep_each(shape),
                 contents ? arena.keep_each(*contents) : nullptr, contents ? contents->size() : 0,
                 arena.keep(own.producer())},
                "info");
  });
}

sw_status* sw_value_constant(const sw_value* value, DLManagedTensor** tensor) {
  return guarded([&] {
    DLManagedTensor*& result = required(tensor, "tensor");
    const auto data = required(value, "value").value.constant();
    result = data ? data->to_dlpack() : nullptr;
  });
}

sw_status* sw_value_origin(const sw_value* value, const sw_value** origin) {
  return guarded([&] {
    const Value found = required(value, "value").value.origin();
    required(origin, "origin") = found && value->arena->source ? value->arena->source->keep(found) : nullptr;
  });
}

sw_status* sw_node_describe(const sw_node* node, sw_node_info* info) {
  return guarded([&] {
    const Node& own = required(node, "node").node;
    Arena& arena = *node->arena;
    const std::vector<Value> inputs = own.inputs();
    const std::vector<Value> outputs = own.outputs();
    const auto attributes = arena.keep_attributes(node, own.attributes());
    write_sized(info,
                {0, arena.keep(own.op()), arena.keep_each(inputs), inputs.size(), attributes.data(),
                 attributes.size(), arena.keep(own.name()), outputs.size(), arena.keep_each(outputs),
                 arena.keep(own.why_opaque()), nullptr},
                "info");
  });
}
