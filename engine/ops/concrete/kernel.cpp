#include "engine/ops/concrete/kernel.h"

#include <algorithm>

#include "engine/ops/concrete/custom_kernel.h"
#include "engine/ops/concrete/operands.h"

namespace shapewright {
namespace {

bool accepts(Accepts accepted, ElementType element) {
  if (element == ElementType::unknown) return true;
  if (accepted == Accepts::numbers) return eval::is_number(element);
  return bit_width(element) >= (accepted == Accepts::whole_bytes ? 8 : 1);
}

/// An empty tensor may have other dimensions so long that a loop over them would never end.
bool makes_nothing(ConcreteContext& op) {
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index) && (op.is_late(index) || eval::volume(op.output_dims(index)) > 0)) return false;
  }
  return true;
}

}  // namespace

bool has_kernel(std::string_view domain, std::string_view op, std::span<const ElementType> elements) {
  const Op* entry = find_op(domain, op);
  return entry && (entry->kernel || entry->container_kernel) &&
         std::ranges::all_of(elements, [&](ElementType element) { return accepts(entry->accepts, element); });
}

Kernel prepare_kernel(ConcreteContext& op) {
  const Op* entry = find_op(op.node().domain, op.node().op);
  if (!entry && has_custom_kernel(op.node())) return prepare_custom_kernel(op);
  if (!entry || !entry->kernel) throw CannotRun{"the op has no kernel"};
  const auto require_accepted = [&](ElementType element) {
    if (element == ElementType::unknown || !accepts(entry->accepts, element)) {
      throw CannotRun{"the op has no kernel for " + to_string(element)};
    }
  };
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (op.has_input(index)) require_accepted(op.element(index));
  }
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index)) require_accepted(op.results()[index].type.element);
  }
  try {
    if (makes_nothing(op)) return {0, [](const Buffers&) {}};
    eval::Operands operands(op);
    return operands.finish(entry->kernel(operands));
  } catch (const ExprOverflow& overflow) {
    throw CannotRun{overflow.what()};
  } catch (const Undetermined& undetermined) {
    if (op.missed_data()) throw;
    throw CannotRun{undetermined.reason};
  }
}

}  // namespace shapewright
