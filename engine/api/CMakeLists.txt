find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# Our own tools link this archive, so that they load no shared library of ours.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(shapewright_api STATIC ${sources})
shapewright_configure(shapewright_api)
target_compile_definitions(shapewright_api PRIVATE SHAPEWRIGHT_VERSION="${PROJECT_VERSION}")
target_include_directories(shapewright_api PUBLIC include)
target_include_directories(shapewright_api SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(shapewright_api PUBLIC shapewright_rewrite shapewright_eval shapewright_io)
