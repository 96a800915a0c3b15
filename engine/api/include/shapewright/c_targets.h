/* The C interface to target profiles, as in targets.h. Free each text with `sw_text_free`. */
#pragma once

#include "shapewright/c.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The built-in profiles, as JSON unless `json` is 0. */
SW_API sw_status* sw_targets_list(int json, char** text);

/* Each of `targets` is a name or a path; none means all built-in profiles. `refused` gets how many of them do
 * not take every node, and `text` what the command prints, as JSON unless `json` is 0. */
SW_API sw_status* sw_targets_check(const sw_graph* graph, const char* const* targets, size_t target_count,
                                   int json, size_t* refused, char** text);

#ifdef __cplusplus
}
#endif
