#include "engine/verify/models/proof/movement.h"

#include <algorithm>
#include <numeric>

namespace shapewright::proof {
namespace {

std::vector<size_t> long_axes(const Shape& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

/// Runs of axes that hold the same number of elements on both sides are taken one by one, so that a division
/// is needed only where an axis is really split.
Index index_before_reshape(const Shape& from, const Shape& to, const Index& index) {
  std::vector<size_t> old_axes = long_axes(from);
  std::vector<size_t> new_axes = long_axes(to);
  Index source(from.size(), 0);
  for (; !old_axes.empty() && !new_axes.empty() && from[old_axes.back()] == to[new_axes.back()];
       old_axes.pop_back(), new_axes.pop_back())
    source[old_axes.back()] = index[new_axes.back()];
  for (size_t old_end = 0, new_end = 0; old_end < old_axes.size();) {
    const size_t old_start = old_end;
    Expr given = from[old_axes[old_end++]];
    Expr taken = 1;
    Expr offset = 0;
    while (given != taken && (old_end < old_axes.size() || new_end < new_axes.size())) {
      if (new_end < new_axes.size() &&
          (old_end == old_axes.size() || (taken != 0 && exact_div(given, taken)))) {
        const size_t axis = new_axes[new_end++];
        taken *= to[axis];
        offset = offset * to[axis] + index[axis];
      } else {
        given *= from[old_axes[old_end++]];
      }
    }
    for (size_t at = old_end; at-- > old_start + 1;) {
      const Expr extent = from[old_axes[at]];
      if (extent == 0) return source;
      source[old_axes[at]] = floor_mod(offset, extent);
      offset = floor_div(offset, extent);
    }
    source[old_axes[old_start]] = offset;
  }
  return source;
}

/// Halving keeps the term shallow.
ElementTerm read_joined(std::span<Form* const> parts, size_t axis, Index index) {
  if (parts.size() == 1) return read(*parts[0], std::move(index));
  const auto front = parts.first(parts.size() / 2);
  ElementTerm first = read_joined(front, axis, index);
  for (const Form* part : front) index[axis] -= part->shape[axis];
  return terms::either(lt(index[axis], 0), std::move(first),
                       read_joined(parts.subspan(front.size()), axis, index));
}

}  // namespace

Form& make(Forms& forms, const Key& key, std::span<Form* const> operands, const Shape& shape,
           ElementAt element) {
  if (Form* found = forms.find(key)) return *found;
  Form& form = forms.add(operands[0]->element_type(), shape, operands);
  form.element = std::move(element);
  if (operands.size() == 1) form.number = operands[0]->number;
  forms.name(key, form);
  return form;
}

Form& reshaped(Forms& forms, Form& source, const Shape& shape) {
  Form& root = current(source).reshaped ? current(*current(source).reshaped) : current(source);
  if (root.shape == shape) return root;
  if (source.shape == shape) return source;
  const size_t old_forms = forms.mark().forms;
  Form& form = make(forms, Key("reshape") << &root << shape, std::array{&root}, shape,
                    [&root, shape](const Index& index) {
                      return read(root, index_before_reshape(root.shape, shape, index));
                    });
  if (form.id > old_forms) form.reshaped = &root;
  return form;
}

Form& viewed(Forms& forms, Form& source, const Shape& shape, const std::vector<AxisMap>& axes) {
  Key key = Key("view") << &source << shape;
  bool moves = shape != source.shape;
  for (int axis = 0; const AxisMap& map : axes) {
    const Expr step = shape[static_cast<size_t>(axis)] == 1 ? 1 : map.step;
    key << Expr(map.axis) << map.start << step;
    moves = moves || map.axis != axis || map.start != 0 || step != 1;
    ++axis;
  }
  if (!moves) return source;
  return make(forms, key, std::array{&source}, shape, [&source, axes](const Index& index) {
    Index from(source.shape.size(), 0);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      if (axes[axis].axis >= 0)
        from[static_cast<size_t>(axes[axis].axis)] = axes[axis].start + index[axis] * axes[axis].step;
    }
    return read(source, std::move(from));
  });
}

Form& window(Forms& forms, Form& source, const Shape& shape, const Index& starts) {
  std::vector<AxisMap> axes(shape.size());
  for (size_t axis = 0; axis < axes.size(); ++axis)
    axes[axis] = {static_cast<int>(axis), axis < starts.size() ? starts[axis] : 0};
  return viewed(forms, source, shape, axes);
}

Form& permuted(Forms& forms, Form& source, const std::vector<size_t>& order) {
  Shape shape;
  std::vector<AxisMap> axes;
  for (const size_t axis : order) {
    shape.push_back(source.shape[axis]);
    axes.push_back({static_cast<int>(axis)});
  }
  return viewed(forms, source, shape, axes);
}

Form& rotated(Forms& forms, Form& source, size_t axis, size_t count) {
  std::vector<size_t> order(source.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::rotate(std::span(order).first(axis + count),
                      std::span(order).begin() + static_cast<ptrdiff_t>(axis));
  return permuted(forms, source, order);
}

Form& tiled(Forms& forms, Form& source, const Shape& shape) {
  if (shape == source.shape) return source;
  return make(forms, Key("tile") << &source << shape, std::array{&source}, shape,
              [&source, shape](Index index) {
                for (size_t axis = 0; axis < index.size(); ++axis) {
                  if (shape[axis] != source.shape[axis] && source.shape[axis] != 0)
                    index[axis] = floor_mod(index[axis], source.shape[axis]);
                }
                return read(source, std::move(index));
              });
}

Form& joined(Forms& forms, std::vector<Form*> parts, const Shape& shape, size_t axis) {
  const auto is_empty = [&](const Form* part) { return part->shape[axis] == 0; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  if (parts.size() == 1) return *parts[0];
  Key key = Key("concat") << Expr(static_cast<int64_t>(axis));
  for (Form* part : parts) key << part;
  return make(forms, key, parts, shape, [=](const Index& index) { return read_joined(parts, axis, index); });
}

Form* stacked(Forms& forms, std::vector<Form*> parts, const Shape& shape, size_t axis, bool has_new_axis) {
  for (Form*& part : parts) {
    if (!part->has_shape || part->shape.size() + (has_new_axis ? 1 : 0) != shape.size()) return nullptr;
    if (!has_new_axis) continue;
    Shape place = part->shape;
    place.insert(place.begin() + static_cast<ptrdiff_t>(axis), 1);
    part = &reshaped(forms, *part, place);
  }
  return parts.empty() ? nullptr : &joined(forms, std::move(parts), shape, axis);
}

Form& padded(Forms& forms, Form& source, const Shape& shape, const std::vector<PadAmounts>& amounts,
             PadMode mode, Form* fill) {
  if (std::ranges::all_of(
          amounts, [](const PadAmounts& both) { return (le(both.before, 0) && le(both.after, 0)) == 1; })) {
    Index starts;
    for (const PadAmounts& both : amounts) starts.push_back(-both.before);
    return window(forms, source, shape, starts);
  }
  Key key = Key("pad") << &source << fill << Expr(static_cast<int64_t>(mode));
  for (const auto& [before, after] : amounts) key << before << after;
  return make(forms, key, std::array{&source, fill}, shape, [=, &source](Index index) {
    Expr is_inside = 1;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      if (amounts[axis].before == 0 && amounts[axis].after == 0) continue;
      const Expr place = index[axis] - amounts[axis].before;
      const Expr last = source.shape[axis] - 1;
      is_inside = is_inside && ge(place, 0) && le(place, last);
      index[axis] = mode == PadMode::constant             ? place
                    : mode == PadMode::edge               ? min(max(place, 0), last)
                    : mode == PadMode::wrap && last != -1 ? floor_mod(place, last + 1)
                                                          : min(max(place, -place), 2 * last - place);
    }
    if (mode != PadMode::constant) return read(source, index);
    return terms::either(is_inside, read(source, index), read(*fill, Index(fill->shape.size(), 0)));
  });
}

Form& gathered(Forms& forms, Form& source, const Shape& shape, size_t axis, Expr first, const Index& steps) {
  const Key key = Key("gather") << &source << shape << Expr(static_cast<int64_t>(axis)) << first << steps;
  return make(forms, key, std::array{&source}, shape, [=, &source](Index index) {
    Expr place = first;
    for (size_t at = 0; at < steps.size(); ++at) place += steps[at] * index[axis + at];
    const auto from = index.begin() + static_cast<ptrdiff_t>(axis);
    index.insert(index.erase(from, from + std::ssize(steps)),
                 select(lt(place, 0), place + source.shape[axis], place));
    return read(source, std::move(index));
  });
}

Form& overwritten(Forms& forms, Form& target, Form& updates, const Index& starts) {
  const Key key = Key("overwrite") << &target << &updates << starts;
  return make(forms, key, std::array{&target, &updates}, target.shape,
              [&target, &updates, starts](const Index& index) {
                Index inside = index;
                Expr is_inside = 1;
                for (size_t axis = 0; axis < starts.size(); ++axis) {
                  inside[axis] -= starts[axis];
                  is_inside = is_inside && ge(inside[axis], 0) && lt(inside[axis], updates.shape[axis]);
                }
                return terms::either(is_inside, read(updates, inside), read(target, index));
              });
}

}  // namespace shapewright::proof
