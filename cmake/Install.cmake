# The library, its headers, and the files by which CMake and pkg-config find them. All paths in
# these are relative, since in a wheel the prefix is the Python package's own folder.
if(NOT WIDROW_PYTHON)
  # A wheel cannot hold the symbolic links that a version brings.
  set_target_properties(widrow PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
include(CMakePackageConfigHelpers)

install(TARGETS widrow EXPORT widrow INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/widrow TYPE INCLUDE)

if(BUILD_SHARED_LIBS)
  set(link_flags -lwidrow)
  if(NOT WIN32)
    string(PREPEND link_flags "-Wl,-rpath,\${libdir} ")
  endif()
else()
  # A static library leaves its dependencies to the program that links it.
  set(static_dependencies Threads)
  if(WIDROW_LAPACK)
    list(APPEND static_dependencies LAPACK)
  endif()
  list(TRANSFORM cxx_runtime PREPEND -l OUTPUT_VARIABLE runtime_flags)
  list(TRANSFORM system_libraries PREPEND -l OUTPUT_VARIABLE system_flags)
  string(JOIN " " link_flags -lwidrow ${LAPACK_LIBRARIES} ${runtime_flags} ${system_flags} -pthread)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/widrow)
configure_package_config_file(cmake/widrowConfig.cmake.in widrowConfig.cmake
  INSTALL_DESTINATION ${config_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
# Source written for an earlier minor release still builds.
write_basic_package_version_file(widrowConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT widrow NAMESPACE widrow:: FILE widrowTargets.cmake DESTINATION ${config_folder})
install(FILES ${PROJECT_BINARY_DIR}/widrowConfig.cmake ${PROJECT_BINARY_DIR}/widrowConfigVersion.cmake
  DESTINATION ${config_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/widrow.pc.in widrow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/widrow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY conformance/cases DESTINATION ${CMAKE_INSTALL_DATADIR}/widrow/conformance)
install(FILES conformance/generator.json DESTINATION ${CMAKE_INSTALL_DATADIR}/widrow/conformance)
