find_package(nlohmann_json REQUIRED)

# It defines functions of the public interface, so its objects go into that archive.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(shapewright_report OBJECT ${sources})
shapewright_configure(shapewright_report)
target_link_libraries(shapewright_report PRIVATE
  shapewright_rewrite shapewright_formats shapewright_headers nlohmann_json::nlohmann_json)

# Joins the files of page/ into one page, as the two string literals that stand before and after its data.
set(page ${CMAKE_CURRENT_LIST_DIR}/page)
file(GLOB page_files CONFIGURE_DEPENDS ${page}/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

file(READ ${page}/page.html html)
string(REGEX MATCHALL "/\\* insert [a-z_.]+ \\*/" insertions "${html}")
foreach(insertion IN LISTS insertions)
  string(REGEX REPLACE "/\\* insert (.+) \\*/" "\\1" name "${insertion}")
  file(READ ${page}/${name} text)
  string(REPLACE "${insertion}" "${text}" html "${html}")
endforeach()
string(REPLACE "/* data */" ")page\", R\"page(" html "${html}")
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@html@)page\"\n" @ONLY)
set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/graph/page_tables.cpp
             PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
