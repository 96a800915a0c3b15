find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The build tree gets a package that can be imported from <build>/python, as the tests do.
set(package ${PROJECT_BINARY_DIR}/python/shapewright)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shapewright shapewright/*.py*)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shapewright/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

function(shapewright_python_module name library)
  nanobind_add_module(${name} NB_DOMAIN shapewright NB_SUPPRESS_WARNINGS ${ARGN})
  shapewright_configure(${name})
  target_include_directories(${name} SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
  if(SKBUILD)
    install(TARGETS ${name} LIBRARY DESTINATION . COMPONENT runtime)
  endif()
endfunction()

shapewright_python_module(_core shapewright::core binding/data.cpp binding/graph.cpp binding/sizes.cpp
                          binding/edit.cpp binding/protos.cpp binding/verbs.cpp binding/resize.cpp binding/targets.cpp)
shapewright_python_module(_run shapewright::run binding/run.cpp binding/arrays.cpp)
# Its sources are not ours to lint.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
