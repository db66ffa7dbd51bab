# The library and its headers. In a wheel the prefix is the Python package's own folder.
if(WIDROW_PYTHON)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)

install(TARGETS widrow)
install(DIRECTORY include/widrow TYPE INCLUDE)
