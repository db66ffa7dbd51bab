# LAPACK: under pip a private copy of scipy-openblas32's library, otherwise the system's.
option(WIDROW_LAPACK "Use LAPACK; without it, eigenvectors and ill-conditioned solves are refused" ON)
set(WIDROW_OPENBLAS "" CACHE PATH "The folder of a scipy_openblas32 package, to take LAPACK from")

if(WIDROW_PYTHON AND NOT WIDROW_OPENBLAS)
  widrow_package_folder(scipy_openblas32 WIDROW_OPENBLAS)
endif()

if(WIDROW_LAPACK AND WIDROW_OPENBLAS)
  file(GLOB openblas ${WIDROW_OPENBLAS}/lib/*scipy_openblas${CMAKE_SHARED_LIBRARY_SUFFIX})
  set(lapack_file libwidrow_lapack${CMAKE_SHARED_LIBRARY_SUFFIX})
  set(lapack_copy ${PROJECT_BINARY_DIR}/${lapack_file})
  # Only ELF lets the names of one library capture those of another.
  set(copy ${CMAKE_COMMAND} -E copy)
  if(LINUX)
    find_package(Python REQUIRED)
    set(copy ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/private_copy.py)
  endif()
  add_custom_command(OUTPUT ${lapack_copy} DEPENDS ${openblas} ${PROJECT_SOURCE_DIR}/cmake/private_copy.py
    COMMAND ${copy} ${openblas} ${lapack_copy} VERBATIM)
  add_custom_target(widrow_lapack DEPENDS ${lapack_copy})
  add_dependencies(widrow widrow_lapack)
  set_source_files_properties(src/linalg/lapack.cpp PROPERTIES
    COMPILE_DEFINITIONS WIDROW_LAPACK_FILE="${lapack_file}")

  file(GLOB openblas_licence ${WIDROW_OPENBLAS}-*.dist-info/licenses/LICENSE.txt)
  install(PROGRAMS ${lapack_copy} DESTINATION ${loaded_from})
  install(FILES "${openblas_licence}" DESTINATION ${loaded_from} RENAME libwidrow_lapack.LICENSE.txt)
elseif(WIDROW_LAPACK)
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK REQUIRED)
  target_link_libraries(widrow PRIVATE LAPACK::LAPACK)
  set_source_files_properties(src/linalg/lapack.cpp PROPERTIES
    COMPILE_DEFINITIONS WIDROW_LAPACK_LINKED)
endif()
