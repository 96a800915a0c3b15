#include "engine/runtime/datum_pool.h"

namespace shapewright::exec {

void DatumPool::release_members(Datum& container) {
  for (Datum& member : container.inner) {
    release(member);
    spares(member.kind).members.push_back(std::move(member));
  }
  container.inner.clear();
}

void DatumPool::assign(Datum& target, const Datum& source) {
  if (&target == &source) return;
  release(target);
  target.kind = source.kind;
  target.tensor = source.tensor;
  target.is_on_device = source.is_on_device;
  for (const Datum& member : source.inner) append(target, member);
}

Datum& DatumPool::append(Datum& container, TypeKind kind) {
  constexpr size_t kUsualRank = 8;
  auto& [members, made] = spares(kind);
  if (members.empty()) {
    if (++made > members.capacity()) members.reserve(2 * made);  // so that releasing allocates nothing
    members.emplace_back().tensor.dims.reserve(kUsualRank);
  }
  Datum& member = container.inner.emplace_back(std::move(members.back()));
  members.pop_back();
  member.kind = kind;
  return member;
}

}  // namespace shapewright::exec
