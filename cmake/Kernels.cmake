# Compiles src/kernels once for each instruction set.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(wide_paths avx2 avx512)
else()
  set(wide_paths neon)
endif()
set(WIDROW_PATHS "${wide_paths}" CACHE STRING "The instruction sets to compile besides the portable one")

set(flags_avx2 -mavx2 -mfma -mpopcnt)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl)

file(GLOB kernel_sources CONFIGURE_DEPENDS src/kernels/*.cpp)
foreach(path portable ${WIDROW_PATHS})
  string(TOUPPER ${path} PATH)
  add_library(widrow_${path} OBJECT ${kernel_sources})
  target_link_libraries(widrow_${path} PRIVATE widrow_settings xsimd)
  target_compile_definitions(widrow_${path} PRIVATE WIDROW_PATH=${path} WIDROW_PATH_${PATH})
  # Always optimised: an inline function left out of line could be shared with baseline code.
  target_compile_options(widrow_${path} PRIVATE -O2 -Wno-psabi ${flags_${path}})
  target_sources(widrow PRIVATE $<TARGET_OBJECTS:widrow_${path}>)
  target_compile_definitions(widrow PRIVATE WIDROW_HAS_${PATH})
endforeach()
