#include "tools/python/binding/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <list>

namespace sw::python {
namespace {

namespace nb = nanobind;
using Code = nb::dlpack::dtype_code;

/// A smaller output is copied, which leaves its memory to the next run.
constexpr size_t kLeastSharedBytes = size_t{16} << 10;

struct Kind {
  /// As the buffer protocol and NumPy name it.
  const char* format;
  ElementType element;
  Code code;
  uint8_t bits;
};

constexpr auto kKinds = std::to_array<Kind>({{"f", ElementType::float32, Code::Float, 32},
                                             {"l", ElementType::int64, Code::Int, 64},
                                             {"i", ElementType::int32, Code::Int, 32},
                                             {"e", ElementType::float16, Code::Float, 16},
                                             {"d", ElementType::float64, Code::Float, 64},
                                             {"?", ElementType::boolean, Code::Bool, 8},
                                             {"B", ElementType::uint8, Code::UInt, 8},
                                             {"b", ElementType::int8, Code::Int, 8}});

/// An object's memory, for as long as this lives.
class Loan {
 public:
  Loan(nb::handle object, int flags) : is_granted_(PyObject_GetBuffer(object.ptr(), &view_, flags) == 0) {
    if (!is_granted_) PyErr_Clear();
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    if (is_granted_) PyBuffer_Release(&view_);
  }

  /// Null if the object has none as asked.
  const Py_buffer* view() const { return is_granted_ ? &view_ : nullptr; }

 private:
  Py_buffer view_{};
  bool is_granted_;
};

nb::object copied(const Tensor& tensor, const Kind& kind, nb::handle numpy) {
  nb::list shape;
  for (const int64_t dim : tensor.dims) shape.append(dim);
  nb::object array = numpy.attr("empty")(shape, kind.format);
  const Loan loan(array, PyBUF_WRITABLE);
  if (!loan.view()) throw std::bad_alloc();
  if (!tensor.bytes.empty()) std::memcpy(loan.view()->buf, tensor.bytes.data(), tensor.bytes.size());
  return array;
}

nb::object shared(const Tensor& tensor, const Kind& kind) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(tensor.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<size_t> shape(tensor.dims.begin(), tensor.dims.end());
  return nb::cast(nb::ndarray<nb::numpy>(const_cast<std::byte*>(tensor.bytes.data()), shape.size(),
                                         shape.data(), owner, nullptr,
                                         {static_cast<uint8_t>(kind.code), kind.bits, 1}));
}

}  // namespace

nb::object run_arrays(Executor& executor, nb::handle inputs, nb::handle numpy, nb::handle convert) {
  if (!PyDict_CheckExact(inputs.ptr())) return nb::none();
  const nb::object array_type = numpy.attr("ndarray");
  std::list<Loan> loans;
  NamedTensors given;
  given.reserve(nb::len(inputs));
  for (const auto [name, data] : nb::borrow<nb::dict>(inputs)) {
    if (!data.type().is(array_type) || !nb::isinstance<nb::str>(name)) return nb::none();
    const Py_buffer* view = loans.emplace_back(data, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT).view();
    const auto* kind = std::ranges::find(kKinds, std::string_view(view ? view->format : ""), &Kind::format);
    if (!view || kind == kKinds.end()) return nb::none();
    given.emplace_back(nb::cast<std::string>(name),
                       Tensor{kind->element,
                              {view->shape, view->shape + view->ndim},
                              {static_cast<const std::byte*>(view->buf), static_cast<size_t>(view->len)}});
  }
  NamedTensors made;
  std::vector<bool> shares;
  {
    const nb::gil_scoped_release unlock;
    made = executor.run(given);
    for (const auto& output : made)
      shares.push_back(output.second.bytes.size() >= kLeastSharedBytes &&
                       executor.is_unshared(shares.size()));
  }
  nb::dict outputs;
  for (size_t index = 0; index < made.size(); ++index) {
    auto& [name, tensor] = made[index];
    const auto* kind = std::ranges::find(kKinds, tensor.element, &Kind::element);
    outputs[nb::cast(name)] = kind == kKinds.end() ? convert(std::move(tensor))
                              : shares[index]      ? shared(tensor, *kind)
                                                   : copied(tensor, *kind, numpy);
  }
  return outputs;
}

}  // namespace sw::python
