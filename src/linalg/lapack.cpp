#include "linalg/lapack.hpp"

#include <array>
#include <condition_variable>
#include <limits>
#include <mutex>
#include <string>

#include "platform/errors.hpp"
#include "platform/pace.hpp"
#include "platform/system.hpp"

#ifdef WIDROW_LAPACK_LINKED
#define WIDROW_DECLARE(name) void name##_();
extern "C" {
WIDROW_LAPACK_ROUTINES(WIDROW_DECLARE)
}
#endif

namespace widrow::detail::lapack {
namespace {

#define WIDROW_NAME(name) #name,
constexpr std::array routine_names{WIDROW_LAPACK_ROUTINES(WIDROW_NAME)};
using Table = std::array<Access::Address, routine_names.size()>;

#if defined(WIDROW_LAPACK_FILE)

/// With some to spare: a caller's working memory is 34 MB, and the library maps its image of 25 MB
/// and one such buffer as it loads.
constexpr double library_bytes = 64e6;
constexpr double buffer_bytes = 40e6;

/// OpenBLAS maps a caller's working memory when it is first needed, ends the process if that fails,
/// and keeps it for later callers. This has it map one buffer now, at a moment when there is room.
void map_buffer(const Table& table) {
  using Solve = void (*)(const char*, const int*, const int*, const double*, const int*, const int*,
                         double*, const int*, int*, std::size_t);
  const auto solve = reinterpret_cast<Solve>(table[static_cast<std::size_t>(Routine::dgetrs)]);
  const int one = 1;
  const double a = 1;
  double b = 1;
  int info = 0;
  require_memory(buffer_bytes, "LAPACK");
  solve("N", &one, &one, &a, &one, &one, &b, &one, &info, 1);
}

Table open_library() {
  require_memory(library_bytes + buffer_bytes, "LAPACK");
  void* library = os::open_private_library(WIDROW_LAPACK_FILE);
  const auto symbol = [&](const std::string& name) {
    void* address = library != nullptr ? os::symbol(library, name.c_str()) : nullptr;
    if (address != nullptr) return address;
    const std::string cause = os::loading_error();
    require_memory(library_bytes + buffer_bytes, "LAPACK");
    fail(Failure::unsupported, "this solve needs ", WIDROW_LAPACK_FILE,
         " beside libwidrow: ", cause);
  };
  reinterpret_cast<void (*)(int)>(symbol("scipy_openblas_set_num_threads"))(1);
  Table table{};
  for (std::size_t i = 0; i < table.size(); ++i) {
    table[i] = reinterpret_cast<Access::Address>(symbol(message("scipy_", routine_names[i], "_")));
  }
  map_buffer(table);
  return table;
}

#elif defined(WIDROW_LAPACK_LINKED)

#define WIDROW_ADDRESS(name) name##_,
Table open_library() { return {WIDROW_LAPACK_ROUTINES(WIDROW_ADDRESS)}; }

#else

Table open_library() {
  fail(Failure::unsupported,
       "this solve needs LAPACK, and this widrow was built with WIDROW_LAPACK=OFF");
}

#endif

/// Counts the calls in progress. A fork waits for them, or the child could inherit a lock inside
/// the library that no thread is left to release.
struct Gate {
  /// OpenBLAS has working memory for a fixed number of callers.
  static constexpr std::size_t most_callers = 48;

  std::mutex mutex;
  std::condition_variable changed;
  std::size_t callers = 0;
  std::size_t forks = 0;
  Table table{};
};

// Never destroyed: other threads may still be solving when the process exits.
Gate* gate = new Gate;

void before_fork() {
  std::unique_lock lock(gate->mutex);
  ++gate->forks;
  gate->changed.wait(lock, [] { return gate->callers == 0; });
}

void after_fork_in_parent() {
  const std::scoped_lock lock(gate->mutex);
  --gate->forks;
  gate->changed.notify_all();
}

void after_fork_in_child() {
  const Table table = gate->table;
  gate = new (gate) Gate;
  gate->table = table;
}

[[maybe_unused]] const bool registered =
    os::on_fork(before_fork, after_fork_in_parent, after_fork_in_child);

}  // namespace

Access::Access() {
  Pace::step();  // the last chance, since nothing interrupts a routine
  std::unique_lock lock(gate->mutex);
  gate->changed.wait(lock, [] {
    // A second caller needs a second buffer, for which a cap may leave no room.
    return gate->forks == 0 && gate->callers < Gate::most_callers &&
           (gate->callers == 0 || !os::address_space_is_capped());
  });
  if (gate->table[0] == nullptr) gate->table = open_library();
  ++gate->callers;
}

Access::~Access() {
  const std::scoped_lock lock(gate->mutex);
  --gate->callers;
  gate->changed.notify_all();
}

Access::Address Access::address(Routine routine) const {
  return gate->table[static_cast<std::size_t>(routine)];
}

int integer(double n) {
  if (n <= std::numeric_limits<int>::max()) return static_cast<int>(n);
  fail(Failure::out_of_memory, "this factorisation is too large for LAPACK's 32-bit sizes");
}

}  // namespace widrow::detail::lapack
