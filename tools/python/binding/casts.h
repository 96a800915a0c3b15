// How sizes, tensors and attributes look in Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "shapewright/graph.h"
#include "tools/python/binding/progress.h"

namespace sw::python {

/// Python's `Dim`. A size that is a constant is a plain `int` there.
struct Symbolic {
  Dim dim;
};

/// Of anything that can be an index, such as NumPy's integers.
inline std::optional<int64_t> integer_of(nb::handle object) noexcept {
  const auto index = nb::steal(PyIndex_Check(object.ptr()) != 0 ? PyNumber_Index(object.ptr()) : nullptr);
  PyErr_Clear();
  int64_t value = 0;
  return index.is_valid() && nb::try_cast(index, value) ? std::optional(value) : std::nullopt;
}

/// `_arrays.py` knows NumPy's types. The tensor owns a copy.
Tensor tensor_of(nb::handle array);
/// A view that cannot be written to, and keeps an owner of the bytes alive.
nb::object array_of(const Tensor& tensor);

/// Of a name, a NumPy type, or a number of onnx.TensorProto.
ElementType element_of(nb::handle dtype);
/// None is a size with no name.
std::vector<DimSpec> specs_of(nb::handle sizes);

std::vector<Attribute> attributes_of(const nb::dict& attributes);
nb::dict dict_of(const std::vector<Attribute>& attributes);

void bind_tensors(nb::module_& module);
void bind_context(nb::module_& module);
void bind_editor(nb::module_& module);
void bind_resize(nb::module_& module);
void bind_targets(nb::module_& module);
void bind_sizes(nb::module_& module);
void bind_verbs(nb::module_& module);

}  // namespace sw::python

namespace nanobind::detail {

template <>
struct type_caster<sw::Dim> {
  NB_TYPE_CASTER(sw::Dim, const_name("int | Dim"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (const auto number = sw::python::integer_of(source)) {
      value = *number;
      return true;
    }
    if (!isinstance<sw::python::Symbolic>(source) || !inst_ready(source)) return false;
    value = inst_ptr<sw::python::Symbolic>(source)->dim;
    return true;
  }

  static handle from_cpp(const sw::Dim& dim, rv_policy /*policy*/, cleanup_list* cleanup) noexcept {
    if (const auto number = dim.constant()) return PyLong_FromLongLong(*number);
    return make_caster<sw::python::Symbolic>::from_cpp(sw::python::Symbolic{dim}, rv_policy::move, cleanup);
  }
};

}  // namespace nanobind::detail
