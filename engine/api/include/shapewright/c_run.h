/* The C interface to the executor, as in run.h. This is the component `run`. */
#pragma once

#include "shapewright/c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using) */

typedef struct sw_executor sw_executor;

enum { SW_DEVICE_CPU = 1, SW_DEVICE_CUDA = 2 };

typedef struct sw_run_options {
  size_t size;
  int threads;  /* one for each core if 0 */
  int device;   /* the CPU if 0 */
  void* stream; /* a cudaStream_t */
  sw_progress progress;
  void* user;
  size_t device_index; /* which of the visible GPUs */
} sw_run_options;

/* The executor does not need the graph afterwards. */
SW_API sw_status* sw_executor_create(const sw_graph* graph, const sw_run_options* options,
                                     sw_executor** executor);
/* Another executor of the same compiled graph, for another thread. */
SW_API sw_status* sw_executor_fork(const sw_executor* executor, sw_executor** fork);
SW_API void sw_executor_free(sw_executor* executor);

/* The inputs are borrowed for the call, so it waits for a GPU that reads them. `output_count` is the number
 * of the graph's outputs. The caller calls each output's deleter, and does not write to it. */
SW_API sw_status* sw_executor_run(sw_executor* executor, const char* const* names,
                                  const struct DLManagedTensor* const* inputs, size_t input_count,
                                  struct DLManagedTensor** outputs, size_t output_count);

/* The same, but the work may still be queued on the stream. It takes the inputs, even if it fails, and calls
 * their deleters once the work is done, in this or a later call with this executor. With `shapes`, it is
 * `Executor::run_padded`, and gives each output's shape there. */
SW_API sw_status* sw_executor_queue(sw_executor* executor, const char* const* names,
                                    struct DLManagedTensor* const* inputs, size_t input_count,
                                    struct DLManagedTensor** outputs, struct DLManagedTensor** shapes,
                                    size_t output_count);

typedef struct sw_run_files_options {
  size_t size;
  const char* const* inputs; /* "FILE.npz", "NAME=FILE.npy"; random if there are none */
  size_t input_count;
  const char* outputs;
  int profile;
  const sw_run_options* run;
} sw_run_files_options;

/* Gives what `shapewright run` prints. */
SW_API sw_status* sw_run_files(const sw_graph* graph, const sw_run_files_options* options, char** text);

/* NOLINTEND(modernize-use-using) */
#ifdef __cplusplus
}
#endif
