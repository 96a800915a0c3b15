#include "engine/verify/models/proof/forms.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace shapewright::proof {
namespace {

constexpr size_t kHashedBytes = 256;

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

/// The number that all its elements are, if a double holds that.
std::optional<double> only_number(const Tensor& data) {
  if (!is_readable(data.element) || data.size() == 0) return std::nullopt;
  const size_t width = data.bytes.size() / static_cast<size_t>(data.size());
  const double number = data.real(0);
  const bool is_held = is_float(data.element) ? !std::isnan(number) : std::abs(number) < 0x1p53;
  if (!is_held || std::memcmp(data.bytes.data(), data.bytes.data() + width, data.bytes.size() - width) != 0)
    return std::nullopt;
  return number;
}

size_t hash_of(const Tensor& data) {
  const auto part = [&](size_t start) {
    const size_t count = std::min(kHashedBytes, data.bytes.size() - start);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(data.bytes.data()) + start, count});
  };
  return part(0) * 31 + part(data.bytes.size() / 2) + data.bytes.size();
}

}  // namespace

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  return a.element == b.element && a.dims == b.dims && a.strings == b.strings &&
         a.bytes.size() == b.bytes.size() &&
         (a.bytes.empty() || a.bytes.data() == b.bytes.data() ||
          std::memcmp(a.bytes.data(), b.bytes.data(), a.bytes.size()) == 0);
}

Form& current(Form& form) {
  Form* found = &form;
  while (found->twin) found = found->twin;
  return *found;
}

uint32_t anchor_of(std::span<Form* const> operands) {
  uint32_t anchor = 0;
  for (Form* operand : operands) anchor = std::max(anchor, operand ? current(*operand).anchor : 0);
  return anchor;
}

Form& form_of(const ElementTerm& read) { return current(static_cast<Form&>(*read.tensor)); }
terms::TensorRef reference_to(Form& form) { return {terms::TensorRef(), &form}; }
ElementTerm read(Form& form, Index index) { return terms::read(reference_to(form), std::move(index)); }

ElementTerm listed_element(const Shape& shape, const Index& integers, const Index& index) {
  Expr offset = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) offset = offset * shape[axis] + index[axis];
  Expr entry = integers.back();
  for (int64_t at = std::ssize(integers) - 1; at-- > 0;)
    entry = select(eq(offset, at), integers[static_cast<size_t>(at)], entry);
  return terms::size(entry);
}

double rounding_scale(Form& form) {
  if (form.typical) return *form.typical;
  double scale = 0;
  for (Form* source : form.carries_errors_of) scale = std::max(scale, rounding_scale(*source));
  std::vector<double> sizes;
  const bool is_read = form.is_sum && data_of(form) && is_readable(form.element_type());
  for (int64_t at = 0, count = is_read ? form.data->size() : 0; at < count; ++at) {
    if (std::isfinite(form.data->real(at))) sizes.push_back(std::abs(form.data->real(at)));
  }
  if (sizes.empty()) return form.typical.emplace(scale);
  const auto middle = sizes.begin() + (std::ssize(sizes) - 1) / 2;
  std::ranges::nth_element(sizes, middle);
  return form.typical.emplace(*middle);
}

const Tensor* data_of(Form& form) {
  if (form.compute) {
    form.data = std::exchange(form.compute, nullptr)();
    if (form.data) form.number = only_number(*form.data);
  }
  return form.data.get();
}

Key& Key::operator<<(Expr size) {
  append(bytes_, size.sum() ? size.sum()->id + 1 : 0);
  append(bytes_, size.offset());
  return *this;
}

Key& Key::operator<<(std::span<const Expr> sizes) {
  append(bytes_, sizes.size());
  for (const Expr size : sizes) *this << size;
  return *this;
}

Key& Key::operator<<(Form* form) {
  append(bytes_, form ? current(*form).id : 0);
  return *this;
}

Form& Forms::add(ElementType type, std::optional<Shape> shape, std::span<Form* const> operands) {
  Form& form = forms_.emplace_back();
  form.id = static_cast<uint32_t>(forms_.size());
  form.type = terms::type_number(type);
  form.has_shape = shape.has_value();
  if (shape) form.shape = std::move(*shape);
  form.anchor = operands.empty() ? form.id : anchor_of(operands);
  return form;
}

Form& Forms::constant(std::shared_ptr<const Tensor> data) {
  const size_t hash = hash_of(*data);
  for (auto [entry, end] = constants_.equal_range(hash); entry != end; ++entry) {
    if (have_same_bytes(*entry->second->data, *data)) return *entry->second;
  }
  Form& form = add(data->element, Shape(data->dims.begin(), data->dims.end()));
  form.anchor = 0;
  form.number = only_number(*data);
  form.data = std::move(data);
  constants_.emplace(hash, &form);
  return form;
}

Form* Forms::find(const Key& key) {
  const auto found = named_.find(key.bytes());
  return found == named_.end() || !found->second->is_in_reach ? nullptr : &current(*found->second);
}

void Forms::join(Form& a, Form& b) {
  const auto [earlier, later] =
      std::minmax({&current(a), &current(b)}, [](Form* x, Form* y) { return x->id < y->id; });
  if (earlier == later) return;
  later->twin = earlier;
  joined_.push_back(later);
}

void Forms::forget_since(Mark mark) {
  for (size_t at = mark.forms; at < forms_.size(); ++at) forms_[at].is_in_reach = false;
  for (; joined_.size() > mark.joined; joined_.pop_back()) joined_.back()->twin = nullptr;
}

}  // namespace shapewright::proof
