find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

# Our own tools link this archive, so that they start without loading a library of ours.
file(GLOB sources CONFIGURE_DEPENDS *.cpp editing/*.cpp verbs/*.cpp)
add_library(shapewright_api STATIC ${sources})
shapewright_configure(shapewright_api)
target_compile_definitions(shapewright_api PRIVATE SHAPEWRIGHT_VERSION="${PROJECT_VERSION}")
set_source_files_properties(runtime.cpp PROPERTIES
  COMPILE_DEFINITIONS SHAPEWRIGHT_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
target_include_directories(shapewright_api SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(shapewright_api PUBLIC shapewright_headers shapewright_adapt shapewright_formats)
target_link_libraries(shapewright_api PRIVATE shapewright_convert shapewright_report ${CMAKE_DL_LIBS})

# The shared library `shapewright::<component>`, of the sources in `folder`. Its users get the public headers
# and nothing else: none of our flags, and none of the libraries that we use.
function(shapewright_component component file_name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(shapewright_${component}_objects OBJECT ${sources})
  shapewright_configure(shapewright_${component}_objects)
  target_include_directories(shapewright_${component}_objects SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
  target_include_directories(shapewright_${component}_objects PRIVATE include)

  set(target shapewright_${component})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  add_library(${target} SHARED $<TARGET_OBJECTS:shapewright_${component}_objects>)
  add_library(shapewright::${component} ALIAS ${target})
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
  # The C interface keeps its binary form, so the soname does not follow the release.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} EXPORT_NAME ${component}
    SOVERSION 0 LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)
endfunction()

shapewright_component(core shapewright c)
target_link_libraries(shapewright_core_objects PRIVATE shapewright_api)
target_link_libraries(shapewright_core PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,shapewright_api>)

if(SHAPEWRIGHT_RUN)
  shapewright_component(run shapewright_run run)
  target_link_libraries(shapewright_run_objects PRIVATE shapewright_runtime)
  target_link_libraries(shapewright_run PUBLIC shapewright_core PRIVATE shapewright_runtime shapewright_numpy)
endif()
