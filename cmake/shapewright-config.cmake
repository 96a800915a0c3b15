# find_package(shapewright [COMPONENTS core run]) gives shapewright::core and shapewright::run. It looks for no
# other package. Without components, it gives all that are installed.
include(${CMAKE_CURRENT_LIST_DIR}/shapewright-core-targets.cmake)
set(shapewright_core_FOUND TRUE)

if(NOT shapewright_FIND_COMPONENTS OR "run" IN_LIST shapewright_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/shapewright-run-targets.cmake OPTIONAL)
  if(TARGET shapewright::run)
    set(shapewright_run_FOUND TRUE)
  endif()
endif()

foreach(shapewright_component IN LISTS shapewright_FIND_COMPONENTS)
  if(shapewright_FIND_REQUIRED_${shapewright_component} AND NOT shapewright_${shapewright_component}_FOUND)
    set(shapewright_FOUND FALSE)
    set(shapewright_NOT_FOUND_MESSAGE "The component '${shapewright_component}' is not installed.")
  endif()
endforeach()
unset(shapewright_component)
