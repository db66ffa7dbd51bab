// What Linux tells of a process in /proc and /sys.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace widrow::detail {

/// The number that follows the word `key` in a file, or opens it if `key` is empty.
std::optional<double> number_in(const std::string& path, std::string_view key = {});

/// The bytes and the processors' worth of time that the tightest of this process's control groups
/// leaves it, or infinity. `root` is the folder that holds proc/ and sys/.
double room_in_container(const std::string& root);
double processors_in_container(const std::string& root);

}  // namespace widrow::detail
