// Threads, random streams, the checksum, a container's limits and the archive.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "check.hpp"
#include "platform/control_groups.hpp"
#include "platform/errors.hpp"
#include "platform/random.hpp"
#include "platform/threads.hpp"
#include "runtime/archive.hpp"
#include "runtime/checksum.hpp"
#include "runtime/json.hpp"

using namespace widrow::detail;
using std::size_t;

namespace {

const std::function<bool()> never;
constexpr double large = 1e12;

/// Each of `threads` tasks waits for all the others, so each has a thread of its own.
void on_distinct_threads(size_t threads, FunctionRef<void(size_t)> body) {
  std::atomic<size_t> arrived{0};
  parallel_for(threads, large, [&](size_t task) {
    for (++arrived; arrived < threads;) std::this_thread::yield();
    body(task);
  });
}

void check_each_task_runs_once(size_t threads) {
  const CallScope scope(threads, never);
  for (const size_t tasks : {0, 1, 2, 7, 100}) {
    std::vector<int> runs(tasks * 3);
    parallel_for(tasks, large, [&](size_t task) {
      parallel_for(3, large, [&](size_t inner) { ++runs[task * 3 + inner]; });
    });
    CHECK(std::ranges::all_of(runs, [](int count) { return count == 1; }));
  }
}

}  // namespace

TEST(each_task_runs_once_while_hosts_share_the_pool) {
  std::vector<std::jthread> hosts;
  for (const size_t threads : {1, 2, 5, 5}) {
    hosts.emplace_back([=] {
      for (int round = 0; round < 20; ++round) check_each_task_runs_once(threads);
    });
  }
}

TEST(small_jobs_stay_on_the_calling_thread) {
  const CallScope scope(5, never);
  const auto caller = std::this_thread::get_id();
  parallel_for(100, parallel_from / 2,
               [&](size_t) { CHECK(std::this_thread::get_id() == caller); });
}

TEST(an_exception_of_a_worker_reaches_the_caller) {
  const CallScope scope(3, never);
  const auto caller = std::this_thread::get_id();
  CHECK_FAILS(diverged, on_distinct_threads(3, [&](size_t) {
                if (std::this_thread::get_id() == caller) return;
                throw widrow::Error(widrow::Failure::diverged, "");
              }));
  check_each_task_runs_once(3);
}

TEST(the_stop_hook_runs_on_the_caller_and_ends_every_task) {
  const auto caller = std::this_thread::get_id();
  const std::function<bool()> stop = [&] {
    CHECK(std::this_thread::get_id() == caller);
    return true;
  };
  const CallScope scope(3, stop);
  CHECK_FAILS(interrupted, on_distinct_threads(3, [](size_t) {
                for (;;) poll();
              }));
}

TEST(every_thread_of_a_call_rounds_to_nearest) {
  std::fesetround(FE_UPWARD);
  {
    const CallScope scope(7, never);
    on_distinct_threads(7, [](size_t) {
      const volatile double tiny = 1e-30;
      CHECK(1 + tiny == 1);
    });
  }
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

// tests/test_conformance.py derives the same file from the published algorithms.
TEST(streams_follow_their_specification) {
  std::string text;
  std::getline(std::ifstream(WIDROW_SOURCE "/conformance/generator.json"), text, '\0');
  const Json document(text, "generator.json");
  const std::vector<Node> streams = document.root().member("streams").items();
  CHECK(!streams.empty());
  for (const Node entry : streams) {
    const std::uint64_t seed = entry.member("seed").integer().value_or(0);
    const std::uint64_t index = entry.member("index").integer().value_or(0);
    const auto each = [&](std::string_view name, const auto& matches) {
      Stream stream(seed, index);
      for (const Node item : entry.member(name).items()) {
        CHECK(matches(stream, item.number().value_or(-1)));
      }
    };
    CHECK(entry.member("derived_seed").integer() == derived_seed(seed, index));
    each("word", [](Stream& s, double value) { return s.word() == value; });
    each("uniform", [](Stream& s, double value) { return s.uniform() == value; });
    each("below_3000000000", [](Stream& s, double value) { return s.below(3000000000) == value; });
    each("normal", [](Stream& s, double value) { return std::abs(s.normal() - value) < 1e-14; });
    std::vector<std::uint32_t> order(entry.member("permutation").items().size());
    Stream(seed, index).permutation(order);
    size_t next = 0;
    each("permutation", [&](Stream&, double value) { return order[next++] == value; });
  }
}

TEST(the_checksum_is_zlibs) {
  const std::string_view text = "The quick brown fox jumps over the lazy dog";
  const auto bytes = std::as_bytes(std::span(text));
  for (size_t cut = 0; cut <= bytes.size(); ++cut) {
    CHECK(crc32(bytes.subspan(cut), crc32(bytes.first(cut))) == 0x414FA339);
  }
}

TEST(a_long_checksum_is_that_of_its_bytes_one_by_one) {
  std::vector<std::byte> bytes(40'000);
  Stream stream(1, 0);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(stream.word());
  const auto rest = std::span(bytes).subspan(1);
  std::uint32_t expected = 7;
  for (size_t size = 1; size <= rest.size(); ++size) {
    expected = crc32(rest.subspan(size - 1, 1), expected);
    if (size % 509 == 0 || size % 1600 == 0) CHECK(crc32(rest.first(size), 7) == expected);
  }
}

namespace {

/// Stands for the root of the file system.
struct MockSystem {
  std::string root =
      (std::filesystem::temp_directory_path() / message("widrow-groups-", fresh_seed())).string();

  ~MockSystem() { std::filesystem::remove_all(root); }
  void write(const char* name, const char* text) const {
    const auto file = std::filesystem::path(root) / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
};

}  // namespace

TEST(the_tightest_control_group_sets_the_room) {
  const MockSystem mock;
  CHECK(std::isinf(room_in_container(mock.root)));

  mock.write("proc/self/cgroup", "0::/jobs/mine\n");
  mock.write("sys/fs/cgroup/jobs/mine/memory.max", "max\n");
  CHECK(std::isinf(room_in_container(mock.root)));
  mock.write("sys/fs/cgroup/jobs/memory.max", "9000\n");
  mock.write("sys/fs/cgroup/jobs/memory.stat", "anon 1000\nfile 5000\n");
  CHECK(room_in_container(mock.root) == 8000);
  mock.write("sys/fs/cgroup/jobs/memory.stat", "anon 1000\nfile 5000\nshmem 3000\nshmem_thp 7\n");
  CHECK(room_in_container(mock.root) == 5000);

  // Version 1, in a container that sees its own group at the top.
  mock.write("proc/self/cgroup", "5:cpu:/docker/a\n4:memory:/docker/a\n");
  mock.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "4000\n");
  mock.write("sys/fs/cgroup/memory/memory.stat",
             "rss 1\nshmem 2\ntotal_cache 900\ntotal_rss 500\ntotal_shmem 300\n");
  CHECK(room_in_container(mock.root) == 3200);
}

TEST(the_tightest_control_group_sets_the_processors) {
  const MockSystem mock;
  CHECK(std::isinf(processors_in_container(mock.root)));

  mock.write("proc/self/cgroup", "0::/jobs/mine\n");
  mock.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  CHECK(std::isinf(processors_in_container(mock.root)));
  mock.write("sys/fs/cgroup/cpu.max", "12800000 100000\n");
  CHECK(processors_in_container(mock.root) == 128);
  mock.write("sys/fs/cgroup/jobs/cpu.max", "50000 50000\n");
  CHECK(processors_in_container(mock.root) == 1);
  mock.write("proc/self/cgroup", "0::/\n");
  CHECK(processors_in_container(mock.root) == 128);

  mock.write("proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/docker/a\n");
  mock.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1000\n");
  mock.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  mock.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  mock.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(std::isinf(processors_in_container(mock.root)));
  mock.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000\n");
  CHECK(processors_in_container(mock.root) == 2.5);
}

TEST(saving_refuses_what_loading_would) {
  ModelFile file;
  Archive archive(file, false);
  double number = NAN;
  CHECK_FAILS(bad_file, archive("number", number));
  CHECK_FAILS(bad_file, archive.require(false, "condition"));
  auto matrix = Matrix<float>::aligned(9000, 9);
  archive("good", matrix);
  matrix[8999][8] = INFINITY;
  CHECK_FAILS(bad_file, archive("by rows", matrix));
  CHECK_FAILS(bad_file, archive.put("by columns", matrix.transposed_view()));
  CHECK_FAILS(bad_file, archive.stacked("parts", 2, [&](size_t) { archive("matrix", matrix); }));
}
