# The rule files are data. They are embedded as they are, and parsed when first used.
file(GLOB rule_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.rules)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${rule_files})
set(entries "")
foreach(path IN LISTS rule_files)
  file(READ ${path} text)
  cmake_path(GET path FILENAME name)
  string(APPEND entries "RuleFile{\"rules/${name}\", R\"rules(${text})rules\"},\n")
endforeach()
file(CONFIGURE OUTPUT rule_files.inc CONTENT "@entries@" @ONLY)

shapewright_layer(verify shapewright_analysis)
target_include_directories(shapewright_verify PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
