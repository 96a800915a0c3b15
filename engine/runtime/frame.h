// The values of one run that outlive a segment: inputs, outputs, and what crosses control flow.
#pragma once

#include "engine/runtime/datum_pool.h"
#include "engine/runtime/plan/memory.h"
#include "engine/runtime/plan/plan.h"
#include "solver/expr/evaluate.h"

namespace shapewright::exec {

class Queue;

class Frame {
 public:
  /// `queue` is null without a device.
  Frame(const Plan& plan, Queue* queue) : plan_(plan), queue_(queue), slots_(plan.model().value_ids()) {}

  const Plan& plan() const { return plan_; }
  Queue* queue() const { return queue_; }

  /// Lets go of the last run's tensors, so that their buffers serve again unless the caller holds them.
  void reset();

  /// What was last set, on the host or the device. Any tensor in it is aligned.
  const Datum& at(const Value& value) const { return slots_[value.id].datum; }
  /// The same, but also for a constant and for a value that follows from the sizes.
  const Datum& locate(const Value& value);
  /// `locate`, but a tensor that is on the other side is transferred. That is done once the queue settles.
  const Datum& bring(const Value& value, bool to_device);
  /// `bring`, with a copy of any bytes that nothing owns.
  const Datum& bring_owned(const Value& value, bool to_device);
  /// On the host, and ready.
  const Datum& read(const Value& value) { return settled(value, bring(value, false)); }
  const Datum& read_owned(const Value& value) { return settled(value, bring_owned(value, false)); }

  void set(const Value& value, const Datum& datum);
  /// Makes `value` a tensor over memory that `owner` keeps alive.
  void share(const Value& value, ElementType element, std::span<const int64_t> dims,
             std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
             bool on_device = false);
  /// Makes `value` a tensor over memory that nothing else refers to, and returns that to be filled.
  std::byte* allocate(const Value& value, ElementType element, std::span<const int64_t> dims,
                      bool on_device = false);
  /// Cuts a tensor on the device down to the first `dims` of each axis.
  void trim(const Value& value, std::span<const int64_t> dims);
  /// Makes `value` an empty sequence or optional, to be filled through `pool`.
  Datum& start_container(const Value& value, TypeKind kind, ElementType element);
  /// One of `value`'s buffers to which nothing refers.
  Buffer& free_buffer(const Value& value, bool on_device = false);

  /// Whether `owner` is one of those buffers.
  bool has_buffer(const Value& value, const std::shared_ptr<const void>& owner) const;

  /// The dimensions of this run's inputs.
  Assignment sizes;
  DatumPool pool;
  /// With a device: the tensors of this run that a segment computed when it was prepared.
  std::vector<const std::byte*> computed;

 private:
  struct KeptBuffer {
    Buffer buffer;
    uint64_t run = 0;  // the last one that wrote it
    bool is_on_device = false;
  };
  struct Slot {
    Datum datum;
    bool is_set = false;
    std::vector<KeptBuffer> buffers;
    /// `datum` on the other side, while it has an owner.
    std::unique_ptr<Datum> mirror;
  };

  Datum& touch(const Value& value);
  void release(Slot& slot);
  const Datum& settled(const Value& value, const Datum& brought);
  Device* device_if(bool on_device) const;
  void evaluate_contents(const Value& value);

  const Plan& plan_;
  Queue* queue_;
  std::vector<Slot> slots_;  // by value id
  std::vector<Slot*> set_;
  std::vector<int64_t> dims_;
  uint64_t run_ = 0;
};

}  // namespace shapewright::exec
