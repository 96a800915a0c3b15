find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/table.h REQUIRED)

set(converters tensorflow tflite graphdef tosa)
shapewright_layer(formats shapewright_ir WITHOUT numpy ${converters})
target_sources(shapewright_formats PRIVATE numpy/numpy_array.cpp)
target_include_directories(shapewright_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(shapewright_formats PRIVATE Boost::boost)

# These build and walk graphs through the public interface, which in turn calls them.
list(TRANSFORM converters APPEND /*.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${converters})
add_library(shapewright_convert OBJECT ${sources})
shapewright_configure(shapewright_convert)
target_include_directories(shapewright_convert SYSTEM PRIVATE ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(shapewright_convert PRIVATE shapewright_formats shapewright_headers)

# NumPy's files are a library of their own, so that only the executor's library loads libzip.
if(NOT SHAPEWRIGHT_RUN)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
add_library(shapewright_numpy STATIC numpy/numpy_file.cpp)
shapewright_configure(shapewright_numpy)
target_link_libraries(shapewright_numpy PUBLIC shapewright_formats PRIVATE PkgConfig::LIBZIP)
