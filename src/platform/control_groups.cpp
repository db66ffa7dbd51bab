#include "platform/control_groups.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <locale>
#include <vector>

#include "platform/errors.hpp"

namespace widrow::detail {

std::optional<double> number_in(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  double number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

namespace {

struct ControlGroup {
  std::string folder;  ///< With a final slash.
  bool unified;        ///< Of version 2, whose files have other names.
};

// The groups whose limits on "cpu" or "memory" bind this process: its own and all above them.
// Each line is "number:controllers:/group", and version 2 names no controllers. A container may
// see its own group at the top, under a line that names it as the host does.
std::vector<ControlGroup> control_groups(const std::string& root, std::string_view controller) {
  std::vector<ControlGroup> groups;
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    const bool unified = controllers.empty();
    const std::string listed = message(",", controllers, ",");
    if (!unified && listed.find(message(",", controller, ",")) == std::string::npos) continue;
    const std::string top =
        message(root, "/sys/fs/cgroup", unified ? "" : "/", unified ? "" : controller);
    if (group != "/") group += '/';
    while (!group.empty()) {
      group.erase(std::min(group.rfind('/'), group.size() - 1));
      groups.push_back({message(top, group, "/"), unified});
    }
  }
  return groups;
}

}  // namespace

double room_in_container(const std::string& root) {
  double room = std::numeric_limits<double>::infinity();
  for (const auto& [folder, unified] : control_groups(root, "memory")) {
    const auto limit = number_in(folder + (unified ? "memory.max" : "memory.limit_in_bytes"));
    if (!limit) continue;
    // Cached files give way when memory is short. Shared memory counts among them, but does not.
    const std::string stat = folder + "memory.stat";
    room = std::min(room, *limit - number_in(stat, unified ? "anon" : "total_rss").value_or(0) -
                              number_in(stat, unified ? "shmem" : "total_shmem").value_or(0));
  }
  return room;
}

double processors_in_container(const std::string& root) {
  double least = std::numeric_limits<double>::infinity();
  for (const auto& [folder, unified] : control_groups(root, "cpu")) {
    // Version 2 has "quota period" in one file. No limit reads "max" there, and -1 in version 1.
    const std::string file = folder + (unified ? "cpu.max" : "cpu.cfs_quota_us");
    const double quota = number_in(file).value_or(0);
    if (quota <= 0) continue;
    const auto period = unified ? number_in(file, message(static_cast<std::uint64_t>(quota)))
                                : number_in(folder + "cpu.cfs_period_us");
    if (period > 0) least = std::min(least, quota / period.value_or(1));
  }
  return least;
}

}  // namespace widrow::detail
