# The settings that every target of the project shares.
function(shapewright_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow $<$<BOOL:${SHAPEWRIGHT_WERROR}>:-Werror>)
  # GCC 12 reports overlaps and overruns that cannot happen in inlined std::string and std::vector code.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)
  if(fmt_VERSION VERSION_GREATER_EQUAL 11)  # its core.h has fmt::format only on request
    target_compile_definitions(${target} PRIVATE FMT_DEPRECATED_HEAVY_CORE)
  endif()
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# A layer is a static library of all sources in the calling folder. The arguments are what it may use.
function(shapewright_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(shapewright_${name} STATIC ${sources})
  shapewright_configure(shapewright_${name})
  target_link_libraries(shapewright_${name} PUBLIC ${ARGN})
endfunction()
