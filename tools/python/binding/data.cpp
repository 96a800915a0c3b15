// Tensors, attributes, and the custom ops that are given both.
#include <dlpack/dlpack.h>
#include <nanobind/ndarray.h>

#include <algorithm>

#include "tools/python/binding/casts.h"
#include "tools/python/binding/progress.h"

namespace sw::python {
namespace {

using namespace nb::literals;

nb::object arrays(const char* function) { return nb::module_::import_("shapewright._arrays").attr(function); }

/// Text where it is UTF-8, as nearly all strings in models are.
nb::object text_or_bytes(const std::string& text) {
  nb::object decoded = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), nullptr));
  PyErr_Clear();
  return decoded.is_valid() ? decoded : nb::bytes(text.data(), text.size());
}

std::optional<std::string> string_of(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (!nb::isinstance<nb::bytes>(object)) return std::nullopt;
  const auto bytes = nb::borrow<nb::bytes>(object);
  return std::string(bytes.c_str(), bytes.size());
}

Attribute::Data data_of(const std::string& name, nb::handle object) {
  if (const auto text = string_of(object)) return *text;
  if (nb::isinstance<Graph>(object)) return nb::cast<Graph>(object);
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    // The graph stores a list of constant sizes as integers.
    if (std::vector<Dim> dims; nb::try_cast(object, dims)) return dims;
    if (std::vector<float> reals; nb::try_cast(object, reals)) return reals;
    if (std::vector<std::string> texts; nb::try_cast(object, texts)) return texts;
  } else if (nb::hasattr(object, "__dlpack__")) {
    return tensor_of(object);
  } else if (const auto number = integer_of(object)) {
    return *number;
  } else if (float real = 0; !nb::isinstance<nb::int_>(object) && nb::try_cast(object, real)) {
    return real;
  }
  throw nb::type_error(("attribute '" + name + "' cannot be " + nb::repr(object).c_str()).c_str());
}

/// `DLManagedTensorVersioned` of DLPack 1.0, which is newer than some of its headers.
struct Versioned {
  static constexpr uint64_t kIsCopied = 2;

  uint32_t major;
  uint32_t minor;
  void* manager_ctx;
  void (*deleter)(Versioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
};

template <class Managed>
nb::capsule to_capsule(Managed* tensor) {
  static constexpr const char* kName = std::is_same_v<Managed, Versioned> ? "dltensor_versioned" : "dltensor";
  PyObject* capsule = PyCapsule_New(tensor, kName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kName) == 0) return;  // its consumer renamed it, and calls the deleter
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(self, kName));
    managed->deleter(managed);
  });
  if (!capsule) throw nb::python_error();
  return nb::steal<nb::capsule>(capsule);
}

nb::capsule to_versioned_capsule(const Tensor& tensor, bool is_copied) {
  DLManagedTensor* plain = tensor.to_dlpack();
  const auto release = [](Versioned* self) {
    auto* inner = static_cast<DLManagedTensor*>(self->manager_ctx);
    inner->deleter(inner);
    delete self;
  };
  return to_capsule(
      new Versioned{1, 0, plain, release, is_copied ? Versioned::kIsCopied : 0, plain->dl_tensor});
}

/// Work that is queued on a device may read the tensor after the call, so that one owns the capsule.
Tensor borrow_capsule(const nb::capsule& capsule) {
  Tensor tensor = Tensor::from_dlpack(*static_cast<DLManagedTensor*>(capsule.data("dltensor")));
  if (tensor.device != Device::cpu) tensor.owner = share(capsule);
  return tensor;
}

/// Python may keep this after the call, which then is gone.
struct LentCall {
  ShapeCall* call;

  ShapeCall& get() const {
    if (!call) throw Error("the shape function has returned");
    return *call;
  }
};

void call_shape(nb::handle function, ShapeCall& call) {
  const nb::object lent = nb::cast(LentCall{&call});
  const std::unique_ptr<LentCall, void (*)(LentCall*)> revoke(nb::inst_ptr<LentCall>(lent),
                                                              [](LentCall* own) { own->call = nullptr; });
  function(lent);
}

void call_kernel(nb::handle function, KernelCall& call) {
  nb::list inputs;
  for (const Tensor& input : call.inputs())
    inputs.append(input.element == ElementType::unknown ? nb::none() : array_of(input).attr("copy")());
  nb::object results = function(*inputs, **dict_of(call.attributes()));
  if (!nb::isinstance<nb::tuple>(results)) results = nb::make_tuple(results);
  for (size_t index = 0; index < std::min(nb::len(results), call.output_count()); ++index) {
    if (nb::object(results[index]).is_none()) continue;
    const Tensor result = tensor_of(results[index]);
    const KernelCall::Output output = call.output(index, result.dims);
    if (output.element != result.element)
      throw Error("its kernel gives " + to_string(result.element) + ", but its shape function " +
                  to_string(output.element));
    std::ranges::copy(result.bytes, output.bytes.begin());
  }
}

template <class Call>
std::function<void(Call&)> under_lock(nb::handle function, void (*call)(nb::handle, Call&)) {
  if (function.is_none()) return nullptr;
  return [shared = share(function), call](Call& argument) {
    const nb::gil_scoped_acquire lock;
    call(*shared, argument);
  };
}

}  // namespace

Tensor tensor_of(nb::handle array) {
  const nb::object lent = arrays("lend")(array);
  const auto& tensor = nb::cast<const Tensor&>(lent);
  const bool has_bytes = tensor.element != ElementType::string && tensor.device == Device::cpu;
  return has_bytes ? Tensor::copy(tensor.element, tensor.dims, tensor.bytes) : tensor;
}

nb::object array_of(const Tensor& tensor) { return arrays("view")(nb::cast(tensor, nb::rv_policy::copy)); }

std::vector<Attribute> attributes_of(const nb::dict& attributes) {
  std::vector<Attribute> list;
  for (const auto& entry : attributes) {
    const std::string name = nb::str(entry.first).c_str();
    if (!entry.second.is_none()) list.emplace_back(name, data_of(name, entry.second));
  }
  return list;
}

nb::dict dict_of(const std::vector<Attribute>& attributes) {
  const auto convert = []<class T>(const T& data) -> nb::object {
    if constexpr (std::is_same_v<T, Tensor>) {
      return array_of(data);
    } else if constexpr (std::is_same_v<T, std::string>) {
      return text_or_bytes(data);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      nb::list texts;
      for (const std::string& text : data) texts.append(text_or_bytes(text));
      return nb::borrow(texts);
    } else {
      return nb::cast(data, nb::rv_policy::copy);
    }
  };
  nb::dict result;
  for (const Attribute& attribute : attributes)
    result[text_or_bytes(attribute.name)] = std::visit(convert, attribute.data);
  return result;
}

void bind_tensors(nb::module_& module) {
  using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  nb::class_<Tensor>(module, "_Tensor")
      .def_static(
          "borrow",
          [](std::string_view element, std::vector<int64_t> dims, const Bytes& data) {
            return Tensor{element_type(element), std::move(dims),
                          std::as_bytes(std::span(data.data(), data.size()))};
          },
          nb::arg(), nb::arg(), nb::arg().noconvert(), nb::keep_alive<0, 3>())
      .def_static("borrow_capsule", borrow_capsule, nb::keep_alive<0, 1>())
      .def_static("of_strings",
                  [](std::vector<int64_t> dims, const nb::list& items) {
                    Tensor tensor{ElementType::string, std::move(dims)};
                    for (const nb::handle item : items) {
                      const auto text = string_of(item);
                      if (!text) throw nb::type_error("a tensor holds numbers or strings");
                      tensor.strings.push_back(*text);
                    }
                    return tensor;
                  })
      .def_prop_ro("element", [](const Tensor& tensor) { return to_string(tensor.element); })
      .def_ro("shape", &Tensor::dims)
      .def("strings",
           [](const Tensor& tensor) {
             return nb::object(dict_of({{"all", tensor.strings}})["all"]);
           })
      .def(
          "memory",
          [](const Tensor& tensor) {
            if (tensor.device != Device::cpu) throw Error("the tensor is on a device");
            return nb::ndarray<nb::numpy, const uint8_t>(tensor.bytes.data(), {tensor.bytes.size()},
                                                         nb::find(tensor));
          },
          nb::rv_policy::reference)
      .def("versioned_capsule", to_versioned_capsule)
      .def("__dlpack__",
           [](const Tensor& tensor, const nb::kwargs& /*wishes*/) { return to_capsule(tensor.to_dlpack()); })
      .def("__dlpack_device__", [](const Tensor& tensor) {
        return nb::make_tuple(static_cast<int>(tensor.device), tensor.device_index);
      });
}

void bind_context(nb::module_& module) {
  nb::class_<LentCall>(module, "ShapeCall", "What a shape function sees of its node, until it returns.")
      .def_prop_ro("input_count", [](const LentCall& own) { return own.get().input_count(); })
      .def_prop_ro("output_count", [](const LentCall& own) { return own.get().output_count(); })
      .def_prop_ro("attributes", [](const LentCall& own) { return dict_of(own.get().attributes()); })
      .def(
          "has_input", [](const LentCall& own, size_t index) { return own.get().has_input(index); },
          "index"_a)
      .def(
          "dtype", [](const LentCall& own, size_t index) { return to_string(own.get().element(index)); },
          "index"_a)
      .def(
          "shape",
          [](const LentCall& own, size_t index) { return nb::tuple(nb::cast(own.get().shape(index))); },
          "index"_a)
      .def(
          "integers", [](const LentCall& own, size_t index) { return own.get().integers(index); }, "index"_a)
      .def(
          "require",
          [](const LentCall& own, const Dim& condition, const std::string& complaint) {
            own.get().require(condition, complaint);
          },
          "condition"_a, "complaint"_a)
      .def(
          "data_size",
          [](const LentCall& own, const std::optional<Dim>& at_most) { return own.get().data_size(at_most); },
          "at_most"_a = nb::none())
      .def(
          "set_output",
          [](const LentCall& own, size_t index, nb::handle dtype, const Shape& shape) {
            own.get().set_output(index, element_of(dtype), shape);
          },
          "index"_a, "dtype"_a, "shape"_a);

  nb::class_<Context>(module, "Context",
                      "Custom ops and rules, for the graphs that are made with it afterwards.")
      .def(nb::init<>())
      .def(
          "add_op",
          [](Context& context, const std::string& op, const nb::callable& shape,
             const std::optional<nb::callable>& kernel) {
            context.add_op(op, under_lock(shape, call_shape),
                           kernel ? under_lock(*kernel, call_kernel) : nullptr);
          },
          "op"_a, "shape"_a, "kernel"_a = nb::none())
      .def(
          "add_rules",
          [](Context& context, const std::string& text, const std::string& source) {
            Context next = context;
            {
              const nb::gil_scoped_release unlock;
              next.add_rules(text, source);
            }
            context = next;
          },
          "text"_a, "source"_a = "rules");
}

ElementType element_of(nb::handle dtype) {
  return element_type(nb::cast<std::string>(nb::isinstance<nb::str>(dtype) ? nb::borrow(dtype)
                                                                           : arrays("element_name")(dtype)));
}

}  // namespace sw::python
