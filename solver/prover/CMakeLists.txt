find_library(Z3_LIBRARY z3 REQUIRED)
find_path(Z3_INCLUDE_DIR z3++.h REQUIRED)

shapewright_layer(prover shapewright_expr)
target_include_directories(shapewright_prover SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
target_link_libraries(shapewright_prover PRIVATE ${Z3_LIBRARY})
