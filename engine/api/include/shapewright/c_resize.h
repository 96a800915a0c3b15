/* The C interface to resize.h and extract.h. */
#pragma once

#include "shapewright/c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using) */

enum { SW_NO_BATCH_AXIS = -1 };

typedef struct sw_resize_options {
  size_t size;
  const char* const* shapes;
  size_t shape_count;
  const char* const* assume;
  size_t assume_count;
  int64_t batch_axis; /* or SW_NO_BATCH_AXIS */
  const char* output;
  sw_progress progress;
  void* user;
} sw_resize_options;

/* `report` may be NULL, or gets what the command prints, for `sw_text_free`. */
SW_API sw_status* sw_resize(const sw_graph* graph, const sw_resize_options* options, int json, char** report,
                            sw_graph** result);

typedef struct sw_extract_options {
  size_t size;
  const char* const* inputs;
  size_t input_count;
  const char* const* outputs;
  size_t output_count;
  const char* output;
} sw_extract_options;

/* `sw_graph_report` of the result gives what the command prints. */
SW_API sw_status* sw_extract(const sw_graph* graph, const sw_extract_options* options, sw_graph** result);

/* NOLINTEND(modernize-use-using) */
#ifdef __cplusplus
}
#endif
