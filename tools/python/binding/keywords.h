// Python's keyword arguments as the fields of a struct of options.
#pragma once

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

#include "tools/python/binding/casts.h"

namespace sw::python {

class Keywords {
 public:
  explicit Keywords(const nb::dict& given) { left_.update(given); }

  /// The argument of that name, or None.
  nb::object take(const char* name) { return left_.attr("pop")(name, nb::none()); }

  /// Sets `field` and returns true, unless the argument is absent or None.
  template <class T>
  bool read(const char* name, T& field) {
    const nb::object given = take(name);
    if (!given.is_none()) convert(name, given, field);
    return !given.is_none();
  }

  /// Refuses the arguments that nothing took.
  void finish() const {
    for (const auto [name, value] : left_)
      throw nb::type_error(nb::str("there is no keyword argument {!r} here").format(name).c_str());
  }

  template <class T>
  static void convert(const char* name, nb::handle given, T& field) {
    if (!nb::try_cast(given, field))
      throw nb::type_error(nb::str("{!r} is no value for the keyword {}").format(given, name).c_str());
  }

  static void convert(const char* /*name*/, nb::handle given, bool& field) {
    field = static_cast<bool>(nb::bool_(given));
  }

  static void convert(const char* name, nb::handle given, std::filesystem::path& path) {
    convert<std::filesystem::path>(name, given, path);
    if (path.empty())
      throw nb::value_error(nb::str("the path for the keyword {} is empty").format(name).c_str());
  }

  /// One text or path stands for a list of one. Text that names a file may be given as a path.
  template <class T>
  static void convert(const char* name, nb::handle given, std::vector<T>& list) {
    if (nb::isinstance<nb::dict>(given))
      throw nb::type_error(nb::str("the keyword {} takes no dict").format(name).c_str());
    const bool is_one = nb::isinstance<nb::str>(given) || !nb::isinstance<nb::iterable>(given);
    for (const nb::handle item : is_one ? nb::make_tuple(given) : nb::tuple(given))
      convert(name, nb::hasattr(item, "__fspath__") ? item.attr("__fspath__")() : nb::borrow(item),
              list.emplace_back());
  }

 private:
  nb::dict left_;
};

/// Calls `verb` without the interpreter's lock, once all keywords are read.
template <class Verb>
auto call(const Keywords& keywords, const Verb& verb) {
  keywords.finish();
  const nb::gil_scoped_release unlock;
  return verb();
}

}  // namespace sw::python
