# What the scripts of .ci share. It moves to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
export VENV=${VENV:-$root/.venv}
export PATH=$VENV/bin:$PATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
# Builds with the same flags, two folders below any copy of the sources, compile each file once.
export CXX=${CXX:-g++} CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros  # or it passes over precompiled headers
export CMAKE_BUILD_PARALLEL_LEVEL=${JOBS:-$(nproc)}
cases=$root/conformance/cases
conda=$VENV/conda

package_folder() {
  python -c "import importlib.util as u; print(u.find_spec('$1').submodule_search_locations[0])"
}

# configure NAME FLAGS...: plain CMake, with no Python, in build/NAME.
configure() {
  cmake -S . -B "build/$1" -G Ninja --log-level=WARNING \
    -DWIDROW_XSIMD_INCLUDE="$(package_folder pythran)" "${@:2}"
}

# quick_build NAME COMPILER_FLAGS FLAGS...: the library and its tests, or TARGETS, for one run.
quick_build() {
  CFLAGS=$2 CXXFLAGS=$2 CMAKE_CXX_COMPILER_LAUNCHER='' configure "$1" -DWIDROW_TESTS=ON \
    -DCMAKE_CXX_FLAGS_RELEASE= -DCMAKE_PROJECT_widrow_INCLUDE="$root/.ci/quick.cmake" "${@:3}"
  # shellcheck disable=SC2086
  cmake --build "build/$1" --target ${TARGETS:-all} -- --quiet
}

# zig_build NAME TARGET COMPILER_FLAGS FLAGS...: quick_build, by Clang and libc++ for any system.
zig_build() {
  quick_build "$1" "$3" --toolchain "$root/cmake/zig.cmake" -DZIG_TARGET="$2" \
    -DPython_EXECUTABLE="$VENV/bin/python" -DCMAKE_AR=/usr/bin/llvm-ar-14 \
    -DCMAKE_RANLIB=/usr/bin/llvm-ranlib-14 -DCMAKE_Fortran_COMPILER=NOTFOUND \
    -DWIDROW_JSON_INCLUDE="$(package_folder nlohmann_json)/include" "${@:4}"
}

# zig_tidy TARGET SOURCE: clang-tidy, with that system's headers.
zig_tidy() {
  local flags
  mapfile -t flags < <(python -m ziglang c++ -target "$1" -E -v -xc++ /dev/null -o /dev/null 2>&1 |
    grep -m1 -- -cc1 | grep -oE -- '-isystem [^ ]+|-D [^ ]+|-triple [^ ]+' |
    sed '/lib\/include$/d; s/-triple /--target=/; s/ //')
  clang-tidy --quiet "$2" -- -std=c++20 -nostdlibinc -Iinclude -Isrc "${flags[@]}"
}

# openblas_for PLATFORM: fetches that platform's package, and prints its folder.
openblas_for() {
  pip install --quiet --no-deps --only-binary :all: --platform "$1" --upgrade \
    --target "build/openblas-$1" "$(grep -o 'scipy-openblas32==[0-9.]*' pyproject.toml)" >&2
  echo "$root/build/openblas-$1/scipy_openblas32"
}
