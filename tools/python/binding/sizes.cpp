// Sizes, proofs and slices.
#include "tools/python/binding/casts.h"

namespace sw::python {
namespace {

using namespace nb::literals;
using Operation = Dim (*)(const Dim&, const Dim&);

void add_arithmetic(nb::class_<Symbolic>& type, const std::string& name, Operation operation) {
  type.def(("__" + name + "__").c_str(),
           [operation](const Symbolic& a, const Dim& b) { return operation(a.dim, b); }, nb::is_operator());
  type.def(("__r" + name + "__").c_str(),
           [operation](const Symbolic& a, const Dim& b) { return operation(b, a.dim); }, nb::is_operator());
}

void bind_dim(nb::module_& module) {
  nb::class_<Symbolic> type(module, "Dim", "A size or a condition that is an expression of symbols.");
  type.def("__repr__", [](const Symbolic& own) { return own.dim.to_string(); })
      .def(
          "__eq__", [](const Symbolic& a, const Dim& b) { return a.dim == b; }, nb::is_operator())
      .def("__hash__", [](const Symbolic& own) { return std::hash<std::string>()(own.dim.to_string()) >> 1; })
      .def("__bool__",
           [](const Symbolic& own) -> bool {
             throw nb::type_error(
                 ("'" + own.dim.to_string() + "' is true at some sizes; ask Graph.prove").c_str());
           })
      .def("__neg__", [](const Symbolic& own) { return 0 - own.dim; })
      .def("__invert__", [](const Symbolic& own) { return !own.dim; })
      .def_prop_ro("symbols", [](const Symbolic& own) { return own.dim.symbols(); })
      .def(
          "evaluate", [](const Symbolic& own, const Sizes& sizes) { return own.dim.evaluate(sizes); },
          "sizes"_a);
  using Entry = std::pair<const char*, Operation>;
  for (const Entry& entry : std::initializer_list<Entry>{{"add", operator+}, {"sub", operator-}, {"mul", operator*},
                                                         {"floordiv", floor_div}, {"mod", floor_mod}, {"and", operator&&}, {"or", operator||}})
    add_arithmetic(type, entry.first, entry.second);
  for (const Entry& entry :
       std::initializer_list<Entry>{{"__lt__", lt}, {"__le__", le}, {"__gt__", gt}, {"__ge__", ge}}) {
    type.def(
        entry.first, [compare = entry.second](const Symbolic& a, const Dim& b) { return compare(a.dim, b); },
        nb::is_operator());
  }
  for (const Entry& entry :
       std::initializer_list<Entry>{{"eq", eq}, {"ne", ne}, {"minimum", min}, {"maximum", max}})
    module.def(entry.first, entry.second, "a"_a, "b"_a);
  module.def("select", static_cast<Dim (*)(const Dim&, const Dim&, const Dim&)>(select), "condition"_a,
             "if_true"_a, "if_false"_a);
}

StaticSlice solve(nb::handle shape, const std::string& dialect, const nb::tuple& parts,
                  const std::vector<std::string>& assume, const std::vector<std::string>& sizes) {
  const auto slice = [&]() -> DynamicSlice {
    if (dialect == "numpy") return NumpySlice{nb::cast<std::string>(parts[0])};
    const auto first = specs_of(parts[0]);
    const auto second = specs_of(parts[1]);
    if (dialect == "sized") return SizedSlice{first, second};
    std::vector<int64_t> numbers;
    if (!nb::try_cast(parts[3], numbers)) throw nb::type_error("axes and masks are integers");
    if (dialect == "onnx") return OnnxSlice{first, second, numbers, specs_of(parts[2])};
    return StridedSlice{first,         second,        specs_of(parts[2]), numbers.at(0),
                        numbers.at(1), numbers.at(2), numbers.at(3),      numbers.at(4)};
  }();
  const auto dims = specs_of(shape);
  const nb::gil_scoped_release unlock;
  return make_static(dims, slice, {assume, sizes});
}

}  // namespace

std::vector<DimSpec> specs_of(nb::handle sizes) {
  if (nb::isinstance<nb::str>(sizes)) throw nb::type_error("sizes are a sequence, not one string");
  std::vector<DimSpec> specs;
  for (const nb::handle size : sizes) {
    if (const auto number = integer_of(size)) {
      specs.emplace_back(*number);
    } else if (size.is_none() || nb::isinstance<nb::str>(size) || nb::isinstance<Symbolic>(size)) {
      specs.emplace_back(nb::str(size).c_str());
    } else {
      throw nb::type_error(
          (std::string("a size is an int64 or a string, not ") + nb::repr(size).c_str()).c_str());
    }
  }
  return specs;
}

void bind_sizes(nb::module_& module) {
  bind_dim(module);
  nb::class_<Proof>(module, "Proof", "True only if the claim is proved.")
      .def_prop_ro("verdict",
                   [](const Proof& proof) {
                     return proof ? "proved" : proof.verdict == Proof::refuted ? "refuted" : "unknown";
                   })
      .def_ro("counterexample", &Proof::counterexample)
      .def("__bool__", [](const Proof& proof) { return static_cast<bool>(proof); })
      .def("__repr__", [](nb::handle own) {
        return nb::str("Proof({!r}, {})").format(own.attr("verdict"), own.attr("counterexample"));
      });

  nb::class_<StaticSlice>(module, "StaticSlice",
                          "For each axis that is cut: a start, a count and a step, in bounds.")
      .def_prop_ro("kind",
                   [](const StaticSlice& slice) {
                     return std::array{"constant", "symbolic", "run-time"}[slice.kind];
                   })
      .def_ro("axes", &StaticSlice::axes)
      .def_ro("starts", &StaticSlice::starts)
      .def_ro("counts", &StaticSlice::counts)
      .def_ro("steps", &StaticSlice::steps)
      .def_prop_ro("shape", [](const StaticSlice& slice) { return nb::tuple(nb::cast(slice.shape)); })
      .def_ro("requirements", &StaticSlice::requirements)
      .def("__repr__", [](const StaticSlice& slice) {
        return "StaticSlice(axes=" + to_string(Shape(slice.axes.begin(), slice.axes.end())) +
               ", starts=" + to_string(slice.starts) + ", counts=" + to_string(slice.counts) +
               ", steps=" + to_string(slice.steps) + ", shape=" + to_string(slice.shape) + ")";
      });
  module.def("_make_static", solve);
}

}  // namespace sw::python
