#include "engine/runtime/cpu/convolver.h"

#include <dnnl.hpp>
#include <map>
#include <mutex>

// From OpenMP, whose header not every compiler has.
extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int count);

namespace shapewright::exec {
namespace {

using Description = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using DataType = dnnl::memory::data_type;
using Forward = dnnl::convolution_forward;

constexpr size_t kMostForms = 2048;

/// Keeps oneDNN from starting OpenMP's threads, which would compete with ours and not survive a fork.
class OnThisThread {
 public:
  OnThisThread() { omp_set_num_threads(1); }
  OnThisThread(const OnThisThread&) = delete;
  OnThisThread& operator=(const OnThisThread&) = delete;
  ~OnThisThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

/// oneDNN's best kernels are for two axes, and run along the last.
std::vector<ConvolutionForm::Axis> axes_of(const ConvolutionForm& form) {
  std::vector<ConvolutionForm::Axis> axes = form.axes;
  std::erase_if(axes, [](const auto& axis) {
    return axis.input == 1 && axis.kernel == 1 && axis.output == 1 && axis.before == 0;
  });
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 1, 1, 1, 0, 0, 1});
  return axes;
}

Dims listed(const ConvolutionForm& form, int64_t ConvolutionForm::Axis::*part, Dims leading = {}) {
  for (const ConvolutionForm::Axis& axis : axes_of(form)) leading.push_back(axis.*part);
  return leading;
}

Dims filter_dims(const ConvolutionForm& form) {
  Dims dims{form.filters / form.groups, form.channels / form.groups};
  if (form.groups > 1) dims.insert(dims.begin(), form.groups);
  return listed(form, &ConvolutionForm::Axis::kernel, dims);
}

DataType filter_type(const ConvolutionForm& form) { return form.is_integer ? DataType::s8 : DataType::f32; }

Forward::primitive_desc describe(const ConvolutionForm& form, const dnnl::engine& engine) {
  using Axis = ConvolutionForm::Axis;
  const Tag tag = axes_of(form).size() == 3 ? Tag::ndhwc : Tag::nhwc;
  const Description image(listed(form, &Axis::input, {1, form.channels}),
                          form.is_integer ? DataType::u8 : DataType::f32, tag);
  const Description result(listed(form, &Axis::output, {1, form.filters}),
                           form.is_integer ? DataType::s32 : DataType::f32, tag);
  const Description filters(filter_dims(form), filter_type(form), Tag::any);
  const Description bias = form.has_bias ? Description({form.filters}, DataType::f32, Tag::a) : Description();
  Dims gaps = listed(form, &Axis::dilation);
  for (int64_t& gap : gaps) --gap;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const auto make = [&](const auto&... parts) {
#if DNNL_VERSION_MAJOR >= 3
    return Forward::primitive_desc(engine, parts..., attributes);
#else
    return Forward::primitive_desc(Forward::desc(parts...), attributes, engine);
#endif
  };
  return make(dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, image, filters, bias,
              result, listed(form, &Axis::stride), gaps, listed(form, &Axis::before),
              listed(form, &Axis::after));
}

[[noreturn]] void refuse(const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
  throw CannotRun{std::string("oneDNN ") + error.what()};
}

}  // namespace

struct Convolver::Parts {
  dnnl::engine engine;
  Forward primitive;
  /// In the order of a call's arguments.
  std::array<Description, 5> operands;
  Description plain_filters;
  size_t packing;
};

size_t Convolver::packing() const { return parts_->packing; }
int64_t Convolver::scratch_bytes() const { return static_cast<int64_t>(parts_->operands[4].get_size()); }

View Convolver::add_packing(SegmentBuilder& steps, const View& filters) const {
  const View packed =
      steps.temporary(ElementType::uint8, {static_cast<int64_t>(parts_->operands[2].get_size())});
  steps.add({packed, steps.dense(filters)}, [parts = parts_](Operands at) {
    try {
      const OnThisThread alone;
      dnnl::memory to(parts->operands[2], parts->engine, at[0]);
      dnnl::memory from(parts->plain_filters, parts->engine, at[1]);
      dnnl::reorder(from, to).execute(dnnl::stream(parts->engine), from, to);
    } catch (const dnnl::error& error) {
      refuse(error);
    }
  });
  return packed;
}

Convolver::Call Convolver::new_call() const {
  constexpr std::array kRoles{DNNL_ARG_DST, DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS,
                              DNNL_ARG_SCRATCHPAD};
  std::array<dnnl::memory, kRoles.size()> memories;
  std::array<dnnl_exec_arg_t, kRoles.size()> arguments{};
  int count = 0;
  for (size_t index = 0; index < kRoles.size(); ++index) {
    if (parts_->operands[index].get_size() == 0) continue;
    memories[index] = dnnl::memory(parts_->operands[index], parts_->engine, DNNL_MEMORY_NONE);
    arguments[count++] = {kRoles[index], memories[index].get()};
  }
  return [=, parts = parts_, stream = dnnl::stream(parts_->engine)](const std::array<std::byte*, 5>& at) {
    const OnThisThread alone;
    for (size_t index = 0; index < at.size(); ++index) {
      if (memories[index]) memories[index].set_data_handle(at[index]);
    }
    if (dnnl_primitive_execute(parts->primitive.get(), stream.get(), count, arguments.data()) != dnnl_success)
      throw CannotRun{"oneDNN could not run a convolution"};
  };
}

struct Convolvers::State {
  std::mutex mutex;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  std::map<ConvolutionForm, Convolver> recent;
  std::vector<Description> packings;
};

Convolvers::Convolvers() : state_(std::make_shared<State>()) {}

Convolver Convolvers::operator[](const ConvolutionForm& form) const try {
  const std::lock_guard lock(state_->mutex);
  auto& [mutex, engine, recent, packings] = *state_;
  if (const auto found = recent.find(form); found != recent.end()) return found->second;
  if (recent.size() == kMostForms) recent.clear();
  const OnThisThread alone;
  const Forward::primitive_desc chosen = describe(form, engine);
  const size_t packing = std::ranges::find(packings, chosen.weights_desc()) - packings.begin();
  if (packing == packings.size()) packings.push_back(chosen.weights_desc());
  const Layout plain = Layout::dense(filter_dims(form));
  Convolver convolver;
  convolver.parts_ = std::make_shared<Convolver::Parts>(
      Convolver::Parts{engine,
                       Forward(chosen),
                       {chosen.dst_desc(), chosen.src_desc(), chosen.weights_desc(),
                        form.has_bias ? chosen.bias_desc() : Description(), chosen.scratchpad_desc()},
                       Description(plain.dims, filter_type(form), plain.strides),
                       packing});
  return recent[form] = convolver;
} catch (const dnnl::error& error) {
  refuse(error);
}

bool saturates_integer_products() {
#ifdef __x86_64__
  const auto has = [isa = static_cast<unsigned>(dnnl::get_effective_cpu_isa())](dnnl::cpu_isa wanted) {
    return (isa & static_cast<unsigned>(wanted)) == static_cast<unsigned>(wanted);
  };
  return !has(dnnl::cpu_isa::avx512_core_vnni);
#else
  return false;
#endif
}

}  // namespace shapewright::exec
