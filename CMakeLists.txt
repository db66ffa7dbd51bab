cmake_minimum_required(VERSION 3.25)
project(widrow VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "The classical neural networks, fast and reproducible")

option(WIDROW_PYTHON "Build the Python module; pip sets it" OFF)
option(WIDROW_TESTS "Build the C and C++ tests and examples" OFF)
option(WIDROW_UNITY "Compile the sources of a folder together" ON)
if(NOT DEFINED BUILD_SHARED_LIBS OR WIDROW_PYTHON)  # a wheel's library is always shared
  set(BUILD_SHARED_LIBS ON)
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)  # for compiler caches

include(cmake/System.cmake)
include(cmake/Dependencies.cmake)

# What every source of the library is compiled with. The compiler may fuse no multiply-add of
# its own, or the bits would differ between machines.
add_library(widrow_settings INTERFACE)
target_include_directories(widrow_settings INTERFACE include src)
target_compile_options(widrow_settings INTERFACE
  -ffp-contract=off -fno-fast-math -fno-math-errno -Wall -Wextra -Wshadow
  $<$<PLATFORM_ID:Linux>:-fno-semantic-interposition>
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>  # it takes the parts of a unity build for headers
  $<$<CXX_COMPILER_ID:Clang>:-Wno-undefined-var-template>)  # the kernel tables

file(GLOB sources CONFIGURE_DEPENDS src/platform/*.cpp src/linalg/*.cpp src/data/*.cpp
  src/runtime/*.cpp src/models/*.cpp src/models/*/*.cpp src/capi/*.cpp)
list(APPEND sources ${system_sources})
add_library(widrow ${sources})
add_library(widrow::widrow ALIAS widrow)
# The shared and the static library are made of the same objects.
set_target_properties(widrow PROPERTIES DEFINE_SYMBOL "")
target_compile_definitions(widrow PRIVATE ${system_definitions})
# Each folder is compiled as one file, in less than half the time of its parts.
set_target_properties(widrow PROPERTIES UNITY_BUILD ${WIDROW_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
target_compile_features(widrow PUBLIC cxx_std_20)
target_include_directories(widrow PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(widrow PRIVATE
  $<BUILD_INTERFACE:widrow_settings> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads
  ${system_libraries})
set_source_files_properties(src/runtime/about.cpp PROPERTIES
  COMPILE_DEFINITIONS WIDROW_VERSION="${PROJECT_VERSION}")
if(BUILD_SHARED_LIBS)
  target_link_options(widrow PRIVATE ${shared_library_options})
else()
  # A C or Fortran compiler does not link C++'s run time by itself.
  set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  list(FILTER cxx_runtime INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|m)$")
  target_link_libraries(widrow INTERFACE ${cxx_runtime})
endif()

include(cmake/Kernels.cmake)
include(cmake/Lapack.cmake)
include(cmake/Install.cmake)

if(WIDROW_PYTHON)
  find_package(pybind11 3 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE widrow widrow_settings)
  set_target_properties(_core PROPERTIES UNITY_BUILD ${WIDROW_UNITY} INSTALL_RPATH "${origin}/lib")
  install(TARGETS _core DESTINATION .)
endif()

if(WIDROW_TESTS)
  enable_language(C)
  enable_testing()
  add_subdirectory(tests/native)
endif()
