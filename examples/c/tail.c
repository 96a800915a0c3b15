/* Asks about the slice x[-2:] without a graph; then builds it, optimizes it and runs it.
 *
 *   cc tail.c $(pkg-config --cflags --libs shapewright-run) */
#include <dlpack/dlpack.h>
#include <inttypes.h>
#include <shapewright/c_run.h>
#include <stdio.h>
#include <stdlib.h>

static void check(sw_status* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", sw_status_message(status));
  sw_status_free(status);
  exit(1);
}

static void print_size(const char* label, sw_dim size) {
  const char* text = NULL;
  if (size.expression) check(sw_dim_text(size, &text));
  text ? printf("%s %s\n", label, text) : printf("%s %" PRId64 "\n", label, size.value);
}

static const sw_value* integer(sw_graph* graph, int64_t number) {
  const sw_value* value = NULL;
  check(sw_graph_integers(graph, &number, 1, &value));
  return value;
}

static const sw_value* op(sw_graph* graph, const char* name, size_t count, const sw_value* const* inputs) {
  const sw_node_info node = {.size = sizeof node, .op = name, .inputs = inputs, .input_count = count};
  const sw_value* output = NULL;
  check(sw_graph_add(graph, &node, &output));
  return output;
}

int main(void) {
  const char* const shape[] = {"n"};
  const sw_dynamic_slice question = {
      .size = sizeof question, .dialect = SW_DIALECT_NUMPY, .shape = shape, .rank = 1, .index = "-2:"};
  sw_slice* answer = NULL;
  check(sw_make_static(&question, &answer));
  print_size("count:", answer->counts[0]);
  sw_slice_free(answer);

  sw_graph* graph = NULL;
  const sw_value* x = NULL;
  sw_dim fact;
  check(sw_graph_create(NULL, &graph));
  check(sw_graph_input(graph, "x", SW_FLOAT32, shape, 1, &x));
  check(sw_graph_dim(graph, "n >= 2", &fact));
  check(sw_graph_assume(graph, fact));
  const sw_value* size = op(graph, "Shape", 1, &x);
  const sw_value* start = op(graph, "Sub", 2, (const sw_value*[]){size, integer(graph, 2)});
  const sw_value* y = op(graph, "Slice", 3, (const sw_value*[]){x, start, size});
  check(sw_graph_output(graph, y, "y"));
  sw_value_info info = {.size = sizeof info};
  check(sw_value_describe(y, &info));
  print_size("count if n >= 2:", info.shape[0]);

  sw_graph* better = NULL;
  sw_report report = {.size = sizeof report};
  check(sw_optimize(graph, NULL, &report, &better));
  printf("nodes: %zu -> %zu\n", report.before.nodes, report.after.nodes);

  float data[] = {1, 2, 3, 4, 5};
  int64_t length = 5;
  const DLManagedTensor input = {
      .dl_tensor = {
          .data = data, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLFloat, 32, 1}, .shape = &length}};
  sw_executor* executor = NULL;
  DLManagedTensor* output = NULL;
  check(sw_executor_create(better, NULL, &executor));
  check(sw_executor_run(executor, (const char*[]){"x"}, (const DLManagedTensor*[]){&input}, 1, &output, 1));
  const float* result = output->dl_tensor.data;
  printf("y: %g %g\n", result[0], result[1]);

  output->deleter(output);
  sw_executor_free(executor);
  sw_graph_free(better);
  sw_graph_free(graph);
  return 0;
}
