/* The C interface: the same as the C++ one, for C and for any language that can call C.
 *
 * A function that can fail returns NULL, or a status that the caller frees. An argument that receives a
 * result comes last. A struct that starts with `size` is set up as `sw_x x = {sizeof x};`: zero is the
 * default of every field, and a NULL pointer to options gives all defaults. Strings are UTF-8.
 *
 * The handles, strings and arrays that a graph gives out are valid until `sw_graph_free`, and the same value
 * or node is always the same pointer. One thread at a time may use a graph or change a context. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "shapewright/export.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using) */

struct DLManagedTensor; /* of <dlpack/dlpack.h> */

typedef struct sw_status sw_status;
typedef struct sw_context sw_context;
typedef struct sw_graph sw_graph;
typedef struct sw_value sw_value;
typedef struct sw_node sw_node;
typedef struct sw_expression sw_expression;

/* Status */

enum { SW_OK = 0, SW_ERROR = 1, SW_CANCELLED = 2, SW_OUT_OF_MEMORY = 3 };

SW_API const char* sw_version(void);
SW_API int sw_status_code(const sw_status* status);
SW_API const char* sw_status_message(const sw_status* status);
SW_API void sw_status_free(sw_status* status);
/* For a callback to return. */
SW_API sw_status* sw_status_create(const char* message);

/* For each text that a function gives through a `char**`. */
SW_API void sw_text_free(char* text);

/* Returns 0 to cancel. `total` is 0 where it is not known. */
typedef int (*sw_progress)(void* user, const char* stage, size_t done, size_t total);

/* Element types are the values of ONNX's TensorProto.DataType. These are the common ones. */
enum {
  SW_FLOAT32 = 1,
  SW_UINT8 = 2,
  SW_INT8 = 3,
  SW_INT32 = 6,
  SW_INT64 = 7,
  SW_BOOL = 9,
  SW_FLOAT16 = 10,
  SW_FLOAT64 = 11
};

/* Sizes */

/* A size or a condition: the integer `value` if `expression` is NULL. */
typedef struct sw_dim {
  const sw_expression* expression;
  int64_t value;
} sw_dim;

typedef struct sw_size {
  const char* name;
  int64_t value;
} sw_size;

/* As Python arithmetic. The text of an integer is not kept anywhere, so `dim` must be an expression. */
SW_API sw_status* sw_dim_text(sw_dim dim, const char** text);
SW_API sw_status* sw_dim_evaluate(sw_dim dim, const sw_size* sizes, size_t count, int64_t* value);
/* `operation` is one of + - * // % min max == != < <= > >= and or */
SW_API sw_status* sw_dim_apply(sw_dim a, const char* operation, sw_dim b, sw_dim* result);

/* Graphs */

typedef struct sw_graph_options {
  size_t size;
  const sw_context* context;
  int64_t opset; /* 18 if 0 */
  const char* name;
  const sw_size* domains; /* the versions of other domains */
  size_t domain_count;
} sw_graph_options;

typedef struct sw_load_options {
  size_t size;
  const sw_context* context;
  const char* const* assume; /* "seq >= 4" */
  size_t assume_count;
  const char* const* shapes; /* "ids=1,seq" */
  size_t shape_count;
  int freeze_initializers;
  sw_progress progress;
  void* user;
  int trust_names;         /* input axes of one name are one size, also in an ONNX file */
  const char* signature;   /* of a TFLite model */
  int lazy;                /* infer at the first question; see sw_optimize_consuming */
  int map_weights;         /* the files must then not be written into while the graph lives */
  const char* data_folder; /* for sw_graph_from_bytes */
} sw_load_options;

SW_API sw_status* sw_graph_create(const sw_graph_options* options, sw_graph** graph);
SW_API sw_status* sw_graph_load(const char* path, const sw_load_options* options, sw_graph** graph);
SW_API sw_status* sw_graph_from_bytes(const void* bytes, size_t size, const sw_load_options* options,
                                      sw_graph** graph);
/* Does nothing for NULL or a subgraph. */
SW_API void sw_graph_free(sw_graph* graph);

SW_API sw_status* sw_graph_save(const sw_graph* graph, const char* path);
/* Each of these two results is valid until the next call of either on that graph. */
SW_API sw_status* sw_graph_to_bytes(const sw_graph* graph, const void** bytes, size_t* size);
SW_API sw_status* sw_graph_to_text(const sw_graph* graph, const char** text);
SW_API sw_status* sw_graph_warnings(const sw_graph* graph, const char* const** list, size_t* count);

/* Building. A name that is NULL is chosen for you. */

/* The kinds of attribute, by what `data` points at. `count` is the length of a list or of a string. */
enum {
  SW_ATTRIBUTE_INT = 1,     /* an int64_t */
  SW_ATTRIBUTE_FLOAT = 2,   /* a float */
  SW_ATTRIBUTE_STRING = 3,  /* chars */
  SW_ATTRIBUTE_TENSOR = 4,  /* a DLManagedTensor, which is copied */
  SW_ATTRIBUTE_GRAPH = 5,   /* an sw_graph */
  SW_ATTRIBUTE_INTS = 6,    /* int64_ts */
  SW_ATTRIBUTE_FLOATS = 7,  /* floats */
  SW_ATTRIBUTE_STRINGS = 8, /* const char*s */
  SW_ATTRIBUTE_DIMS = 9     /* sw_dims */
};

typedef struct sw_attribute {
  const char* name;
  int kind;
  const void* data;
  size_t count;
} sw_attribute;

/* The type is believed for an op that is not known. The fields are as for `sw_graph_input`. */
typedef struct sw_stated_output {
  const char* name;
  int element;
  const char* const* shape;
  int rank;
} sw_stated_output;

/* Read by `sw_graph_add` and filled by `sw_node_describe`. */
typedef struct sw_node_info {
  size_t size;
  const char* op;                /* "Slice", "com.microsoft.Gelu" */
  const sw_value* const* inputs; /* NULL for one that is left out */
  size_t input_count;
  const sw_attribute* attributes;
  size_t attribute_count;
  const char* name;
  size_t output_count;            /* 1 if 0 */
  const sw_value* const* outputs; /* only filled */
  const char* why_opaque;         /* only filled; mostly empty */
  const sw_stated_output* stated; /* only read; NULL, or one for each output */
} sw_node_info;

/* Each dimension is "3", "batch", "past + seq" or "?". A negative rank is one that is not known. */
SW_API sw_status* sw_graph_input(sw_graph* graph, const char* name, int element, const char* const* shape,
                                 int rank, const sw_value** value);
/* If the tensor has a deleter, success takes it over without a copy. Otherwise its data is copied. */
SW_API sw_status* sw_graph_constant(sw_graph* graph, const char* name, struct DLManagedTensor* tensor,
                                    const sw_value** value);
SW_API sw_status* sw_graph_integers(sw_graph* graph, const int64_t* values, size_t count,
                                    const sw_value** value);
/* `outputs` has room for each output of the node. */
SW_API sw_status* sw_graph_add(sw_graph* graph, const sw_node_info* node, const sw_value** outputs);
SW_API sw_status* sw_graph_output(sw_graph* graph, const sw_value* value, const char* name);
SW_API sw_status* sw_graph_subgraph(sw_graph* graph, sw_graph** subgraph);
SW_API sw_status* sw_value_set_name(const sw_value* value, const char* name);

/* Facts and proofs */

enum { SW_PROVED = 1, SW_REFUTED = 2, SW_UNKNOWN = 3 };

typedef struct sw_proof {
  size_t size;
  int verdict;
  const sw_size* counterexample;
  size_t counterexample_count;
} sw_proof;

typedef struct sw_requirement {
  sw_dim condition;
  const char* origin;
} sw_requirement;

/* Reads a size or a condition over the names of the inputs' dimensions: "seq >= 4". */
SW_API sw_status* sw_graph_dim(const sw_graph* graph, const char* text, sw_dim* dim);
SW_API sw_status* sw_graph_assume(sw_graph* graph, sw_dim condition);
SW_API sw_status* sw_graph_prove(const sw_graph* graph, sw_dim claim, sw_proof* proof);
SW_API sw_status* sw_graph_simplify(const sw_graph* graph, sw_dim size, sw_dim* result);
SW_API sw_status* sw_graph_requirements(const sw_graph* graph, const sw_requirement** list, size_t* count);

/* Walking */

typedef struct sw_value_info {
  size_t size;
  const char* name;
  int element;
  int rank; /* -1 if it is not known */
  const sw_dim* shape;
  const sw_dim* contents; /* of a small integer or bool tensor, or else NULL */
  size_t content_count;
  const sw_node* producer; /* NULL for an input or a stored constant */
} sw_value_info;

SW_API sw_status* sw_graph_inputs(const sw_graph* graph, const sw_value* const** list, size_t* count);
SW_API sw_status* sw_graph_outputs(const sw_graph* graph, const sw_value* const** list, size_t* count);
SW_API sw_status* sw_graph_nodes(const sw_graph* graph, const sw_node* const** list, size_t* count);
/* Gives NULL if there is none. */
SW_API sw_status* sw_graph_find(const sw_graph* graph, const char* name, const sw_value** value);
SW_API sw_status* sw_graph_opset(const sw_graph* graph, const char* domain, int64_t* version);
SW_API sw_status* sw_value_describe(const sw_value* value, sw_value_info* info);
SW_API sw_status* sw_value_users(const sw_value* value, const sw_node* const** list, size_t* count);
/* Gives NULL for a value that is no constant. The caller calls the deleter, and does not write. */
SW_API sw_status* sw_value_constant(const sw_value* value, struct DLManagedTensor** tensor);
/* In a graph from `sw_optimize`: the same tensor in the graph that was given, or NULL for a new one. */
SW_API sw_status* sw_value_origin(const sw_value* value, const sw_value** origin);
/* Leaves out an attribute that `sw_attribute` cannot hold. */
SW_API sw_status* sw_node_describe(const sw_node* node, sw_node_info* info);

/* Slices */

enum { SW_SLICE_CONSTANT = 0, SW_SLICE_SYMBOLIC = 1, SW_SLICE_RUN_TIME = 2 };

/* The static-with-axes form, as in slice.h. The library makes it, and `sw_slice_free` frees it. */
typedef struct sw_slice {
  int kind;
  size_t axis_count;
  const int64_t* axes;
  const sw_dim* starts;
  const sw_dim* counts;
  const sw_dim* steps;
  size_t rank;
  const sw_dim* shape;
  size_t requirement_count;
  const sw_dim* requirements;
} sw_slice;

enum { SW_DIALECT_ONNX = 1, SW_DIALECT_NUMPY = 2, SW_DIALECT_TENSORFLOW = 3, SW_DIALECT_SIZED = 4 };

/* Sizes and bounds are text: "-1", "n // 2". */
typedef struct sw_dynamic_slice {
  size_t size;
  int dialect;
  const char* const* shape;
  size_t rank;
  const char* index; /* NumPy's: "1:-1, ..., None" */
  size_t count;      /* of each of the next four */
  const char* const* starts;
  const char* const* ends;  /* or the sizes */
  const char* const* steps; /* ONNX's may be NULL */
  const int64_t* axes;      /* ONNX's; may be NULL */
  int64_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
  const char* const* assume;
  size_t assume_count;
  const char* const* sizes; /* names that bounds or facts use, and the shape does not have */
  size_t size_count;
} sw_dynamic_slice;

SW_API sw_status* sw_make_static(const sw_dynamic_slice* dynamic, sw_slice** slice);
/* Gives NULL for another op, or if the rank or the axes are not known. */
SW_API sw_status* sw_node_slice(const sw_node* node, sw_slice** slice);
SW_API void sw_slice_free(sw_slice* slice);

/* Optimizing and checking. The options and the report are those of optimize.h, check.h and report.h. */

typedef struct sw_check_options {
  size_t size;
  const char* const* names; /* of the arrays */
  const struct DLManagedTensor* const* arrays;
  size_t array_count;
  const char* const* files;
  size_t file_count;
  const double* rtol;
  const double* atol;
  sw_progress progress;
  void* user;
} sw_check_options;

typedef struct sw_optimize_options {
  size_t size;
  int keep_checks;
  int static_slices;
  const char* const* keep;
  size_t keep_count;
  const char* const* disable;
  size_t disable_count;
  const size_t* stop_after;
  sw_progress progress;
  void* user;
  const char* const* rules;
  size_t rule_count;
  int require_static;
  int check;
  const sw_check_options* check_with; /* implies `check` */
  int exact;
  const size_t* max_growth;
  const char* output;
  const char* report;
  const char* emit_proofs;
  const char* target;
  const int64_t* opset;
} sw_optimize_options;

typedef struct sw_census {
  size_t nodes, slices, dynamic_slices;
} sw_census;

typedef struct sw_report {
  size_t size;
  sw_census before, after;
  const sw_size* steps; /* by rule or pass */
  size_t step_count;
  const char* const* still_dynamic; /* "node: reason" */
  size_t still_dynamic_count;
  const sw_size* offers; /* an assumption, and how many slices, targets and checks it would settle */
  size_t offer_count;
  const char* const* kept_checks; /* "node: fact", kept so that the result refuses the same sizes */
  size_t kept_check_count;
  size_t trust_names_gain; /* how many slices, targets and checks that option would settle */
} sw_report;

/* `report` may be NULL. What it points at belongs to `result`. */
SW_API sw_status* sw_optimize(const sw_graph* graph, const sw_optimize_options* options, sw_report* report,
                              sw_graph** result);
/* The same, but it frees `graph`, even if it fails. For one that was loaded with `lazy`, that spares a copy.
 */
SW_API sw_status* sw_optimize_consuming(sw_graph* graph, const sw_optimize_options* options,
                                        sw_report* report, sw_graph** result);
/* Fails where the two differ. `compared` may be NULL, or gets the number of sets of inputs with equal
 * results. */
SW_API sw_status* sw_check(const sw_graph* original, const sw_graph* result, const sw_check_options* options,
                           size_t* compared);

/* Reports and views, as in report.h, explain.h, verify.h, dump.h, lower.h and rules.h. Each gives what the
 * command prints. */

/* The whole report of the call that made `graph` if that was an `sw_optimize`, and otherwise that of
 * inference. */
SW_API sw_status* sw_graph_report(const sw_graph* graph, int json, char** text);
SW_API sw_status* sw_explain(const sw_graph* graph, const char* tensor, int json, char** text);

typedef struct sw_verify_options {
  size_t size;
  int by_position;
  const double* rtol;
  const double* atol;
  const char* output;
  sw_progress progress;
  void* user;
  const char* report;
  const char* emit_proofs;
  int exact;
} sw_verify_options;

enum { SW_VERDICT_EQUAL, SW_VERDICT_DIFFERENT, SW_VERDICT_UNKNOWN };

/* It succeeds whatever the verdict is. */
SW_API sw_status* sw_verify(const sw_graph* first, const sw_graph* second, const sw_verify_options* options,
                            int* verdict, int json, char** text);

typedef struct sw_dump_options {
  size_t size;
  const char* format;
  int brief;
  const char* around;
  const size_t* depth;
  int rewrites;
  const char* const* rule;
  size_t rule_count;
  const char* step;
  const char* why_not;
  const char* output;
  const sw_optimize_options* optimize;
} sw_dump_options;

SW_API sw_status* sw_dump(const sw_graph* graph, const sw_dump_options* options, char** text);

typedef struct sw_lower_options {
  size_t size;
  const char* to; /* "tosa" if NULL */
  const char* output;
} sw_lower_options;

/* What the function relies on is in the comments at its top. */
SW_API sw_status* sw_lower(const sw_graph* graph, const sw_lower_options* options, char** text);

/* `action` is "list", "prove" or "test". `failed` gets the number of rules that are wrong. */
SW_API sw_status* sw_rules(const char* action, const char* const* files, size_t file_count, size_t* failed,
                           char** text);

/* Custom ops and rules, as in context.h. What a callback is given is valid until it returns. */

typedef struct sw_shape_call sw_shape_call;
typedef struct sw_kernel_call sw_kernel_call;

typedef struct sw_call_info {
  size_t input_count;
  size_t output_count;
  const sw_attribute* attributes;
  size_t attribute_count;
  const struct DLManagedTensor* const* inputs; /* for a kernel; NULL for one that is left out */
} sw_call_info;

typedef struct sw_custom_op {
  size_t size;
  const char* op; /* "domain.Name" */
  sw_status* (*shape)(void* user, const sw_call_info* info, sw_shape_call* call);
  sw_status* (*kernel)(void* user, const sw_call_info* info, sw_kernel_call* call); /* may be NULL */
  void* user; /* must outlive all graphs and executors that are made with the context */
} sw_custom_op;

SW_API sw_status* sw_context_create(sw_context** context);
SW_API void sw_context_free(sw_context* context);
SW_API sw_status* sw_context_add_op(sw_context* context, const sw_custom_op* op);
SW_API sw_status* sw_context_add_rules(sw_context* context, const char* text);

/* A callback returns any status that these give it. An input that is left out has the element type 0. */
SW_API sw_status* sw_shape_call_input(sw_shape_call* call, size_t index, int* element, const sw_dim** shape,
                                      size_t* rank);
SW_API sw_status* sw_shape_call_integers(sw_shape_call* call, size_t index, const sw_dim** list,
                                         size_t* count);
SW_API sw_status* sw_shape_call_require(sw_shape_call* call, sw_dim condition, const char* complaint);
/* `at_most` may be NULL. */
SW_API sw_status* sw_shape_call_data_size(sw_shape_call* call, const sw_dim* at_most, sw_dim* size);
SW_API sw_status* sw_shape_call_set_output(sw_shape_call* call, size_t index, int element,
                                           const sw_dim* shape, size_t rank);
/* `dims` may be NULL unless the shape has a data size. */
SW_API sw_status* sw_kernel_call_output(sw_kernel_call* call, size_t index, const int64_t* dims, size_t rank,
                                        void** data);

/* NOLINTEND(modernize-use-using) */
#ifdef __cplusplus
}
#endif
