find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

shapewright_layer(io shapewright_ir)
target_include_directories(shapewright_io SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(shapewright_io PRIVATE Boost::boost)

# NumPy's archives are a library of their own, so that commands which read only models do not load libzip.
get_target_property(sources shapewright_io SOURCES)
list(FILTER sources EXCLUDE REGEX "/numpy_[a-z]+\\.cpp$")
set_target_properties(shapewright_io PROPERTIES SOURCES "${sources}")
if(NOT SHAPEWRIGHT_COMMAND)
  return()
endif()
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip)
add_library(shapewright_numpy STATIC numpy_array.cpp numpy_file.cpp)
shapewright_configure(shapewright_numpy)
target_link_libraries(shapewright_numpy PUBLIC shapewright_io PRIVATE PkgConfig::LIBZIP)
