# LAPACK: under pip a private copy of scipy-openblas32's library, otherwise the system's.
option(WIDROW_LAPACK "Use LAPACK; without it, eigenvectors and ill-conditioned solves are refused" ON)

if(WIDROW_LAPACK AND WIDROW_PYTHON)
  widrow_package_folder(scipy_openblas32 openblas)
  set(lapack_file libwidrow_lapack.so)
  set(lapack_copy ${PROJECT_BINARY_DIR}/${lapack_file})
  set(copy_inputs ${PROJECT_SOURCE_DIR}/cmake/private_copy.py ${openblas}/lib/libscipy_openblas.so)
  add_custom_command(OUTPUT ${lapack_copy} DEPENDS ${copy_inputs}
    COMMAND ${Python_EXECUTABLE} ${copy_inputs} ${lapack_copy} VERBATIM)
  add_custom_target(widrow_lapack DEPENDS ${lapack_copy})
  add_dependencies(widrow widrow_lapack)
  target_link_libraries(widrow PRIVATE ${CMAKE_DL_LIBS})
  set_source_files_properties(src/linalg/lapack.cpp PROPERTIES
    COMPILE_DEFINITIONS WIDROW_LAPACK_FILE="${lapack_file}")

  file(GLOB openblas_licence ${openblas}-*.dist-info/licenses/LICENSE.txt)
  install(PROGRAMS ${lapack_copy} DESTINATION lib)
  install(FILES "${openblas_licence}" DESTINATION lib RENAME libwidrow_lapack.LICENSE.txt)
elseif(WIDROW_LAPACK)
  set(BLA_SIZEOF_INTEGER 4)
  find_package(LAPACK REQUIRED)
  target_link_libraries(widrow PRIVATE LAPACK::LAPACK)
  set_source_files_properties(src/linalg/lapack.cpp PROPERTIES
    COMPILE_DEFINITIONS WIDROW_LAPACK_LINKED)
endif()
