/* The C interface to passes of one's own, as in edit.h. */
#pragma once

#include "shapewright/c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using) */

typedef struct sw_editor sw_editor;

/* Opens a step, which a later `sw_optimize` counts under `name`. */
SW_API sw_status* sw_editor_create(sw_graph* graph, const char* name, sw_editor** editor);
/* Cancels the step unless it was committed. */
SW_API void sw_editor_free(sw_editor* editor);

SW_API sw_status* sw_editor_replace(sw_editor* editor, const sw_value* old, const sw_value* value);
/* NULL leaves the operand out. */
SW_API sw_status* sw_editor_set_input(sw_editor* editor, const sw_node* node, size_t index,
                                      const sw_value* value);
SW_API sw_status* sw_editor_remove(sw_editor* editor, const sw_node* node);
SW_API sw_status* sw_editor_set_outputs(sw_editor* editor, const sw_value* const* values, size_t count);
SW_API sw_status* sw_editor_commit(sw_editor* editor);

SW_API sw_status* sw_node_is_removed(const sw_node* node, int* is_removed);

/* NOLINTEND(modernize-use-using) */
#ifdef __cplusplus
}
#endif
