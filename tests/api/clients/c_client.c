/* `c-client COMMAND ARGUMENT [NAME=VALUE...]` does through the C interface what the command does with the
 * flags of those names. parity_test.py compares the two. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shapewright/c_resize.h"
#include "shapewright/c_run.h"
#include "shapewright/c_targets.h"

enum { kMostValues = 8 };

typedef struct values {
  const char* list[kMostValues];
  size_t count;
} values;

static values all(char** flags, const char* name) {
  values found = {{NULL}, 0};
  const size_t length = strlen(name);
  for (; *flags && found.count < kMostValues; ++flags) {
    if (strncmp(*flags, name, length) == 0 && (*flags)[length] == '=')
      found.list[found.count++] = *flags + length + 1;
  }
  return found;
}

static const char* one(char** flags, const char* name) { return all(flags, name).list[0]; }
static int has(char** flags, const char* name) { return one(flags, name) != NULL; }
static double number(char** flags, const char* name) {
  const char* text = one(flags, name);
  return text ? strtod(text, NULL) : 0;
}

static void must(sw_status* status) {
  if (!status) return;
  fprintf(stderr, "%s\n", sw_status_message(status));
  sw_status_free(status);
  exit(1);
}

/* What `resize` is told of sizes is about its result. */
static sw_graph* load(const char* path, char** flags, int with_sizes) {
  const values assume = all(flags, with_sizes ? "assume" : ""),
               shapes = all(flags, with_sizes ? "shape" : "");
  const sw_load_options options = {.size = sizeof options,
                                   .assume = assume.list,
                                   .assume_count = assume.count,
                                   .shapes = shapes.list,
                                   .shape_count = shapes.count,
                                   .freeze_initializers = has(flags, "freeze-initializers"),
                                   .trust_names = has(flags, "trust-names"),
                                   .signature = one(flags, "signature"),
                                   .lazy = 1};
  sw_graph* graph = NULL;
  must(sw_graph_load(path, &options, &graph));
  return graph;
}

static void rewrite(const char* command, sw_graph** graph, char** flags, char** text) {
  const values keep = all(flags, "keep"), disable = all(flags, "disable"), rules = all(flags, "rules");
  const values files = all(flags, "check-inputs"), rule = all(flags, "rule");
  const size_t stop_after = (size_t)number(flags, "stop-after"), depth = (size_t)number(flags, "depth");
  const size_t max_growth = (size_t)number(flags, "max-growth");
  const int64_t opset = (int64_t)number(flags, "opset");
  const double rtol = number(flags, "rtol"), atol = number(flags, "atol");
  const sw_check_options check = {.size = sizeof check,
                                  .files = files.list,
                                  .file_count = files.count,
                                  .rtol = has(flags, "rtol") ? &rtol : NULL,
                                  .atol = has(flags, "atol") ? &atol : NULL};
  sw_optimize_options options = {.size = sizeof options,
                                 .keep_checks = has(flags, "keep-checks"),
                                 .keep = keep.list,
                                 .keep_count = keep.count,
                                 .disable = disable.list,
                                 .disable_count = disable.count,
                                 .stop_after = has(flags, "stop-after") ? &stop_after : NULL,
                                 .rules = rules.list,
                                 .rule_count = rules.count,
                                 .require_static = has(flags, "require-static"),
                                 .check = has(flags, "check"),
                                 .check_with = files.count > 0 || check.rtol || check.atol ? &check : NULL,
                                 .exact = has(flags, "exact"),
                                 .max_growth = has(flags, "max-growth") ? &max_growth : NULL,
                                 .report = one(flags, "report"),
                                 .emit_proofs = one(flags, "emit-proofs"),
                                 .target = one(flags, "target"),
                                 .opset = has(flags, "opset") ? &opset : NULL};
  if (strcmp(command, "optimize") == 0) {
    options.output = one(flags, "output");
    must(sw_optimize_consuming(*graph, &options, NULL, graph));
    must(sw_graph_report(*graph, has(flags, "json"), text));
    return;
  }
  const sw_dump_options view = {.size = sizeof view,
                                .format = has(flags, "json") ? "json" : one(flags, "format"),
                                .brief = has(flags, "brief"),
                                .around = one(flags, "around"),
                                .depth = has(flags, "depth") ? &depth : NULL,
                                .rewrites = has(flags, "rewrites"),
                                .rule = rule.list,
                                .rule_count = rule.count,
                                .step = one(flags, "step"),
                                .why_not = one(flags, "why-not"),
                                .output = one(flags, "output"),
                                .optimize = &options};
  must(sw_dump(*graph, &view, text));
}

static void run(const sw_graph* graph, char** flags, char** text) {
  const values inputs = all(flags, "inputs");
  const char* device = one(flags, "device");
  const sw_run_options how = {.size = sizeof how,
                              .threads = (int)number(flags, "threads"),
                              .device = device && strcmp(device, "cuda") == 0 ? SW_DEVICE_CUDA : 0};
  const sw_run_files_options options = {sizeof options,        inputs.list,           inputs.count,
                                        one(flags, "outputs"), has(flags, "profile"), &how};
  must(sw_run_files(graph, &options, text));
}

static void verify(const sw_graph* first, char** flags, char** text) {
  const sw_load_options loading = {.size = sizeof loading,
                                   .freeze_initializers = has(flags, "freeze-initializers"),
                                   .signature = one(flags, "signature")};
  const double rtol = number(flags, "rtol"), atol = number(flags, "atol");
  const sw_verify_options options = {.size = sizeof options,
                                     .by_position = has(flags, "by-position"),
                                     .rtol = has(flags, "rtol") ? &rtol : NULL,
                                     .atol = has(flags, "atol") ? &atol : NULL,
                                     .output = one(flags, "output"),
                                     .report = one(flags, "report"),
                                     .emit_proofs = one(flags, "emit-proofs"),
                                     .exact = has(flags, "exact")};
  sw_graph* second = NULL;
  int verdict = 0;
  must(sw_graph_load(one(flags, "second"), &loading, &second));
  must(sw_verify(first, second, &options, &verdict, has(flags, "json"), text));
  sw_graph_free(second);
}

static void resize(const sw_graph* graph, char** flags, char** text) {
  const values assume = all(flags, "assume"), shapes = all(flags, "shape");
  const sw_resize_options options = {.size = sizeof options,
                                     .shapes = shapes.list,
                                     .shape_count = shapes.count,
                                     .assume = assume.list,
                                     .assume_count = assume.count,
                                     .batch_axis = (int64_t)number(flags, "batch-axis"),
                                     .output = one(flags, "output")};
  sw_graph* result = NULL;
  must(sw_resize(graph, &options, has(flags, "json"), text, &result));
  sw_graph_free(result);
}

static void extract(const sw_graph* graph, char** flags, char** text) {
  const values inputs = all(flags, "inputs"), outputs = all(flags, "outputs");
  const sw_extract_options options = {sizeof options, inputs.list,   inputs.count,
                                      outputs.list,   outputs.count, one(flags, "output")};
  sw_graph* result = NULL;
  must(sw_extract(graph, &options, &result));
  must(sw_graph_report(result, has(flags, "json"), text));
  sw_graph_free(result);
}

static void targets(const char* action, char** flags, char** text) {
  const values names = all(flags, "target");
  size_t refused = 0;
  if (strcmp(action, "list") == 0) {
    must(sw_targets_list(has(flags, "json"), text));
    return;
  }
  sw_graph* graph = load(one(flags, "model"), flags, 1);
  must(sw_targets_check(graph, names.list, names.count, has(flags, "json"), &refused, text));
  sw_graph_free(graph);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const char* command = argv[1];
  char** flags = argv + 3;
  char* text = NULL;
  const int is_targets = strcmp(command, "targets") == 0;
  sw_graph* graph = is_targets || strcmp(command, "rules") == 0
                        ? NULL
                        : load(argv[2], flags, strcmp(command, "resize") != 0);
  if (is_targets) {
    targets(argv[2], flags, &text);
  } else if (!graph) {
    const values files = all(flags, "file");
    size_t failed = 0;
    must(sw_rules(argv[2], files.list, files.count, &failed, &text));
  } else if (strcmp(command, "infer") == 0) {
    if (has(flags, "output")) must(sw_graph_save(graph, one(flags, "output")));
    must(sw_graph_report(graph, has(flags, "json"), &text));
  } else if (strcmp(command, "explain") == 0) {
    must(sw_explain(graph, one(flags, "tensor"), has(flags, "json"), &text));
  } else if (strcmp(command, "lower") == 0) {
    const sw_lower_options options = {sizeof options, one(flags, "to"), one(flags, "output")};
    must(sw_lower(graph, &options, &text));
  } else if (strcmp(command, "verify") == 0) {
    verify(graph, flags, &text);
  } else if (strcmp(command, "resize") == 0) {
    resize(graph, flags, &text);
  } else if (strcmp(command, "extract") == 0) {
    extract(graph, flags, &text);
  } else if (strcmp(command, "run") == 0) {
    run(graph, flags, &text);
  } else {
    rewrite(command, &graph, flags, &text);
  }
  fputs(text, stdout);
  sw_text_free(text);
  sw_graph_free(graph);
  return 0;
}
