// All that differs between operating systems. systems/ has a file for each, and posix.cpp has what
// Linux and macOS share. A call on a file that fails sets errno.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>

#include "platform/function_ref.hpp"

namespace widrow::detail::os {

/// Not std::random_device, whose constructor queries the CPU: microseconds in a virtual machine.
std::optional<std::uint64_t> entropy();

/// The processors that the process may run on, within its container's quota.
std::size_t usable_processors();
/// The threads that `start` makes take none of the host's signals, and keep this library loaded.
void start_workers(FunctionRef<void()> start);
/// Any of the handlers may be null. The result is for a variable that is set as the library loads.
bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept;

/// The least that free memory, the container's limit and the process's own limits allow.
double free_memory();
/// Whether the process's own limits, as `ulimit -v` and `-d` set them, can make a mapping fail.
bool address_space_is_capped();
/// Asks for huge pages, which spare a large array most of its page faults.
void prefer_huge_pages(void* memory, std::size_t bytes);

/// Opens a library in the folder of this one, with its names kept from the rest of the process.
/// These give null on failure, and `loading_error` then says why.
void* open_private_library(const char* name);
void* symbol(void* library, const char* name);
std::string loading_error();

std::FILE* open_to_read(const std::filesystem::path& path);
bool may_write(const std::filesystem::path& path);
/// A new file. It has the owner and permissions of an `earlier` one, as far as this user may give
/// them, before anyone else can open it.
std::FILE* create(const std::filesystem::path& path, const std::filesystem::path* earlier);
std::optional<std::uint64_t> size_of(std::FILE* file);
bool seek(std::FILE* file, std::uint64_t offset);
/// Sets the disk to work while the rest is being made. `sync` reports any failure.
void start_writing(std::FILE* file);
bool sync(std::FILE* file);
/// A rename over `target` that lasts through a loss of power.
bool replace(const std::filesystem::path& draft, const std::filesystem::path& target);

}  // namespace widrow::detail::os
