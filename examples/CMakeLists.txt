# A project of its own, on an installed widrow:
#   cmake -S examples -B build/examples -Dwidrow_DIR=$(python -m widrow --cmakedir)
#   cmake --build build/examples && ctest --test-dir build/examples --verbose
cmake_minimum_required(VERSION 3.25)
project(widrow_examples LANGUAGES C CXX)
enable_testing()

if(NOT TARGET widrow::widrow)
  find_package(widrow 0.1 REQUIRED)
endif()

add_executable(foragers foragers.cpp)
target_link_libraries(foragers PRIVATE widrow::widrow)
add_test(NAME foragers COMMAND foragers)

add_executable(anneal anneal.c)
target_link_libraries(anneal PRIVATE widrow::widrow)
add_test(NAME anneal COMMAND anneal)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER AND widrow_FORTRAN_MODULE)
  enable_language(Fortran)
  add_executable(newton newton.f90 ${widrow_FORTRAN_MODULE})
  target_link_libraries(newton PRIVATE widrow::widrow)

  find_package(Python REQUIRED)
  add_test(NAME train_surrogate COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/train_surrogate.py)
  add_test(NAME newton COMMAND newton)
  set_tests_properties(train_surrogate PROPERTIES FIXTURES_SETUP surrogate)
  set_tests_properties(newton PROPERTIES FIXTURES_REQUIRED surrogate)

  # This one links no widrow: its network is a header that to_c writes.
  add_custom_command(OUTPUT force.c DEPENDS export_force.py
    COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/export_force.py)
  add_executable(pendulum pendulum.f90 force.c)
  set_source_files_properties(force.c PROPERTIES COMPILE_DEFINITIONS FORCE_API=)
  add_test(NAME pendulum COMMAND pendulum)
endif()
