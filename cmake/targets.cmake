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

# A layer is a static library of the sources under the calling folder, but for those in the folders after
# WITHOUT. The other arguments are what it may use.
function(shapewright_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" WITHOUT)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  foreach(folder IN LISTS layer_WITHOUT)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  add_library(shapewright_${name} STATIC ${sources})
  shapewright_configure(shapewright_${name})
  target_link_libraries(shapewright_${name} PUBLIC ${layer_UNPARSED_ARGUMENTS})
endfunction()
