// What posix.cpp leaves to Linux and macOS.
#pragma once

#include "platform/system.hpp"

namespace widrow::detail::os {

/// Gives the open file the access control list of the one at `path`, or none if that has none.
void copy_access_list(const char* path, int descriptor);
/// dlopen, in such a way that OpenBLAS starts as few threads as may be.
void* open_without_threads(const char* path, int flags);

}  // namespace widrow::detail::os
