#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// What the configuration needs to know about the system that it runs on.
namespace twostep::config {

/// How many CPUs this process can keep busy, given its affinity and its cgroup's quota. At least 1.
size_t usable_cpus();

/// The tightest CPU quota, rounded up, of a process's cgroups and their ancestors, in version 1 or 2.
/// `membership` is the text of /proc/self/cgroup, and `mount` is where the hierarchies are.
std::optional<size_t> cgroup_cpu_quota(std::string_view membership, const std::string& mount);

/// How much memory this process may use, by the machine's size, its cgroup and its resource limits.
size_t usable_memory();

/// The limit of a cgroup of version 2, which counts the kernel's socket buffers too.
std::optional<size_t> memory_limit_with_sockets();

/// Like `cgroup_cpu_quota`, for bytes of memory.
std::optional<size_t> cgroup_memory_limit(std::string_view membership, const std::string& mount);

/// A user of this system.
struct Account {
  uid_t user = 0;
  std::vector<gid_t> groups;

  static Result<Account> find(std::string_view name);
  /// The one that this process has.
  static Account own();

  /// The file or folder whose mode keeps this user from reading `path`, if any. Access control lists
  /// are not consulted.
  std::optional<std::string> obstacle_to_reading(const std::string& path) const;

  /// The same for listing a folder.
  std::optional<std::string> obstacle_to_listing(const std::string& folder) const;

  /// The same for making `folder`, if it is missing, and files in it.
  std::optional<std::string> obstacle_to_filling(const std::string& folder) const;
};

}  // namespace twostep::config
