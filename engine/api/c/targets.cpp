// The C functions of c_targets.h.
#include "shapewright/targets.h"

#include "engine/api/c/boundary.h"
#include "shapewright/c_targets.h"

using namespace sw;
using namespace sw::c;

sw_status* sw_targets_list(int json, char** text) {
  return give_text(text, [&] { return json != 0 ? to_json(list_targets()) : to_text(list_targets()); });
}

sw_status* sw_targets_check(const sw_graph* graph, const char* const* targets, size_t target_count, int json,
                            size_t* refused, char** text) {
  return give_text(text, [&] {
    size_t& count = required(refused, "refused");
    const auto checks =
        check_targets(required(graph, "graph").graph, texts(targets, target_count, "targets"));
    count = std::ranges::count_if(checks, [](const TargetCheck& check) { return !check.refusals.empty(); });
    return json != 0 ? to_json(checks) : to_text(checks);
  });
}
