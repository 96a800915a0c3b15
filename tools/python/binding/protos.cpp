// Models as `bytes` and as onnx.ModelProto. Their weights are copied once on the way in, and once out.
#include "tools/python/binding/protos.h"

namespace sw::python {
namespace {

/// The deleter of an owner that is a `bytes`, by which a weight that has not changed is known again.
struct Holder {
  std::shared_ptr<const nb::object> object;
  void operator()(const void* /*data*/) { object.reset(); }
};

detail::Bytes borrowed(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {{bytes.c_str(), bytes.size()}, {bytes.c_str(), Holder{share(bytes)}}};
}

nb::object object_of(const detail::Bytes& data) {
  const Holder* holder = std::get_deleter<Holder>(data.owner);
  if (holder && nb::len(*holder->object) == data.bytes.size()) return *holder->object;
  return nb::bytes(data.bytes.data(), data.bytes.size());
}

}  // namespace

detail::ModelParts parts_of(nb::handle model, const nb::dict& weights) {
  detail::ModelParts parts{borrowed(model)};
  for (const auto [place, data] : weights) parts.weights.emplace(nb::cast<size_t>(place), borrowed(data));
  return parts;
}

nb::object proto_of(Graph graph) {
  detail::ModelParts parts = [&] {
    const nb::gil_scoped_release unlock;
    const Graph consumed = std::move(graph);
    return detail::to_parts(consumed);
  }();
  nb::object proto =
      nb::module_::import_("onnx").attr("ModelProto").attr("FromString")(object_of(parts.model));
  if (parts.weights.empty()) return proto;
  const nb::object initializers = proto.attr("graph").attr("initializer");
  // Each is let go once it is copied, so that the next can have its memory.
  for (auto& [place, data] : parts.weights)
    initializers[nb::int_(place)].attr("raw_data") = object_of(std::exchange(data, {}));
  return proto;
}

}  // namespace sw::python
