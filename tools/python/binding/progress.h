// Calling Python from work that runs without the interpreter's lock.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <chrono>

#include "shapewright/error.h"

namespace sw::python {

namespace nb = nanobind;

/// A reference that may be copied and dropped on any thread.
inline std::shared_ptr<const nb::object> share(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](const nb::object* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire lock;
            delete held;
          }};
}

/// Lets Ctrl-C through, and tells `callback` unless it is None. Taking the lock may mean waiting for other
/// threads, so this happens at a new stage and then a few times a second.
inline Progress progress_of(nb::handle callback) {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{50};
  if (!callback.is_none() && PyCallable_Check(callback.ptr()) == 0)
    throw nb::type_error("progress must be callable");
  struct Last {
    std::atomic<Clock::time_point> time = Clock::now();
    std::atomic<const char*> stage = nullptr;
  };
  return [function = share(callback), last = std::make_shared<Last>()](const char* stage, size_t done,
                                                                       size_t total) {
    const bool is_news = !function->is_none() && last->stage.exchange(stage) != stage;
    const Clock::time_point now = Clock::now();
    if (!is_news && now - last->time.load() < kInterval) return true;
    last->time = now;
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return function->is_none() || !(*function)(stage, done, total).is(nb::handle(Py_False));
  };
}

}  // namespace sw::python
