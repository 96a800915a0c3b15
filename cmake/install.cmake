# What is installed, and the packages made of it. A wheel leaves out the component `development`.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shapewright)
# pkg-config finds the prefix from its file's own place, so an installed tree can be moved.
foreach(folder LIBDIR INCLUDEDIR)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${folder} BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
             OUTPUT_VARIABLE pc_${folder})
endforeach()

function(shapewright_install_component component pc_name pc_requires pc_description)
  install(TARGETS shapewright_${component} EXPORT ${component}
          LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
  install(EXPORT ${component} NAMESPACE shapewright:: FILE shapewright-${component}-targets.cmake
          DESTINATION ${package_folder} COMPONENT development)
  get_target_property(pc_library shapewright_${component} OUTPUT_NAME)
  configure_file(cmake/shapewright.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
          COMPONENT development)
endfunction()

shapewright_install_component(core shapewright "" "Proved shapes and static slices for neural network graphs")
if(SHAPEWRIGHT_RUN)
  shapewright_install_component(run shapewright-run shapewright "Shapewright's executor")
endif()
if(SHAPEWRIGHT_COMMAND)
  install(TARGETS shapewright RUNTIME COMPONENT runtime)
endif()
if(TARGET shapewright-cuda)
  install(TARGETS shapewright-cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT cuda)
endif()

install(DIRECTORY engine/api/include/ TYPE INCLUDE COMPONENT development)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/shapewright RENAME copyright COMPONENT development)
write_basic_package_version_file(shapewright-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/shapewright-config.cmake ${PROJECT_BINARY_DIR}/shapewright-config-version.cmake
        DESTINATION ${package_folder} COMPONENT development)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(CPACK_GENERATOR DEB)
  # Not the CUDA module, which needs a cuBLAS that Debian does not package.
  foreach(component runtime development)
    list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} ${component} /)
  endforeach()
  set(CPACK_PACKAGE_CONTACT "The Shapewright project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdlpack-dev)
  include(CPack)
endif()
