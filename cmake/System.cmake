# What the build does differently on each system.
if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  # The kernels need GNU vectors, and MinGW's GCC misaligns AVX spills.
  message(FATAL_ERROR "On Windows widrow needs clang++: see docs/systems.md")
endif()

if(WIDROW_PYTHON)
  set(CMAKE_INSTALL_LIBDIR lib)
  set(CMAKE_INSTALL_BINDIR .)  # Python seeks a module's DLLs beside it
endif()
include(GNUInstallDirs)

set(system_libraries ${CMAKE_DL_LIBS})
set(loaded_from ${CMAKE_INSTALL_LIBDIR})
if(WIN32)
  set(system_sources windows.cpp)
  set(system_definitions WIDROW_EXPORTS)
  set(system_libraries advapi32 bcrypt)
  set(loaded_from ${CMAKE_INSTALL_BINDIR})
elseif(APPLE)
  set(system_sources posix.cpp macos.cpp)
  set(origin @loader_path)
else()
  set(system_sources posix.cpp linux.cpp)
  set(origin $ORIGIN)
  # The worker threads outlive any dlclose.
  set(shared_library_options LINKER:-z,nodelete LINKER:-Bsymbolic-functions
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
endif()
list(TRANSFORM system_sources PREPEND ${PROJECT_SOURCE_DIR}/src/platform/systems/)
