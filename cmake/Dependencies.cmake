# xsimd and nlohmann/json: from Python's build packages under pip, otherwise from the system.
find_package(Threads REQUIRED)

set(WIDROW_XSIMD_INCLUDE "" CACHE PATH "The folder that holds xsimd/xsimd.hpp, version 14 or later")
set(WIDROW_JSON_INCLUDE "" CACHE PATH "The folder that holds nlohmann/json.hpp")

function(widrow_package_folder package result)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
      "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH "${folder}" folder)
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# pip unpacks its build packages in a new place each time. A link from the build tree keeps the
# compile commands the same, for the sake of compiler caches.
function(widrow_headers target folder)
  string(REGEX REPLACE ":.*" "" name ${target})
  set(link ${PROJECT_BINARY_DIR}/${name}_include)
  file(CREATE_LINK ${folder} ${link} SYMBOLIC RESULT refusal)
  if(refusal)  # Windows allows few users to make one
    set(link ${folder})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${link})
endfunction()

if(WIDROW_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  widrow_package_folder(pythran WIDROW_XSIMD_INCLUDE)
  widrow_package_folder(nlohmann_json json_package)
  set(WIDROW_JSON_INCLUDE ${json_package}/include)
endif()

if(WIDROW_XSIMD_INCLUDE)
  widrow_headers(xsimd ${WIDROW_XSIMD_INCLUDE})
else()
  find_package(xsimd 14 REQUIRED)
endif()

if(WIDROW_JSON_INCLUDE)
  widrow_headers(nlohmann_json::nlohmann_json ${WIDROW_JSON_INCLUDE})
else()
  find_package(nlohmann_json 3.11 REQUIRED)
endif()
