# The C and C++ tests, the conformance runners and the examples. `ctest` runs them.
option(WIDROW_FUZZ "Build the fuzzer; needs clang with -fsanitize=fuzzer-no-link in its flags" OFF)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)

include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER AND NOT CMAKE_CXX_FLAGS MATCHES sanitize AND NOT CMAKE_CROSSCOMPILING)
  enable_language(Fortran)
  add_executable(test_fortran test_fortran.f90 ${PROJECT_SOURCE_DIR}/include/widrow/widrow.f90)
  target_compile_options(test_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-std=f2018 -fcheck=all>)
  target_link_libraries(test_fortran PRIVATE widrow)
  add_test(NAME fortran COMMAND test_fortran)
endif()

add_compile_options(-O0 $<$<COMPILE_LANGUAGE:C>:-Wpedantic>)  # they take longer to build than to run
add_compile_definitions(WIDROW_SOURCE="${PROJECT_SOURCE_DIR}")
link_libraries(widrow_settings nlohmann_json::nlohmann_json Threads::Threads)

# Code that libwidrow does not export, for the programs that reach below its interface.
add_library(widrow_internals STATIC $<TARGET_OBJECTS:widrow>)
set_target_properties(widrow_internals PROPERTIES LINKER_LANGUAGE CXX)
foreach(path portable ${WIDROW_PATHS})
  target_sources(widrow_internals PRIVATE $<TARGET_OBJECTS:widrow_${path}>)
endforeach()
target_link_libraries(widrow_internals PRIVATE $<TARGET_NAME_IF_EXISTS:LAPACK::LAPACK> ${system_libraries})
add_dependencies(widrow_internals widrow)

add_library(check OBJECT check.cpp)

add_executable(test_foundation test_kernels.cpp test_multispin.cpp test_support.cpp)
widrow_add_kernels(test_foundation probe.cpp)
target_link_libraries(test_foundation PRIVATE check widrow_internals)

add_executable(test_cpp allocations.cpp test_files.cpp test_guest.cpp test_rows.cpp test_typed.cpp)
target_link_libraries(test_cpp PRIVATE check widrow)

add_executable(test_c test_c.c)
target_link_libraries(test_c PRIVATE widrow $<$<BOOL:${UNIX}>:m>)

set(suite ${PROJECT_SOURCE_DIR}/conformance)
add_library(harness OBJECT ${suite}/harness.cpp)
if(BUILD_SHARED_LIBS)  # which does not export it
  target_sources(harness PRIVATE ${PROJECT_SOURCE_DIR}/src/runtime/checksum.cpp)
endif()
if(NOT CMAKE_CXX_FLAGS MATCHES sanitize)  # these also run under emulators
  set_source_files_properties(test_kernels.cpp ${suite}/harness.cpp
    ${PROJECT_SOURCE_DIR}/src/runtime/checksum.cpp PROPERTIES COMPILE_OPTIONS -O1)
endif()
foreach(language c cpp)
  add_executable(conformance_${language} ${suite}/run.${language})
  target_link_libraries(conformance_${language} PRIVATE harness widrow)
endforeach()

if(WIDROW_FUZZ)
  add_executable(fuzz fuzz.cpp)
  target_link_libraries(fuzz PRIVATE widrow_internals)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

# A path that this CPU lacks is skipped.
function(widrow_test name path threads)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "WIDROW_SIMD=${path};OMP_NUM_THREADS=${threads}"
    SKIP_REGULAR_EXPRESSION "WIDROW_SIMD is .* this machine runs")
endfunction()

widrow_test(cpp "" 2 test_cpp)
widrow_test(c "" 2 test_c)
foreach(path portable ${WIDROW_PATHS})
  widrow_test(foundation_${path} ${path} 2 test_foundation)
  widrow_test(conformance_c_${path} ${path} 2 conformance_c ${suite}/cases)
  if(NOT path STREQUAL portable)
    add_test(NAME containment_${path} COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
      "-DOBJECTS=$<TARGET_OBJECTS:widrow_${path}>" -P ${CMAKE_CURRENT_SOURCE_DIR}/containment.cmake)
  endif()
endforeach()
foreach(threads 1 5)
  widrow_test(conformance_cpp_${threads}_threads "" ${threads} conformance_cpp ${suite}/cases)
endforeach()
