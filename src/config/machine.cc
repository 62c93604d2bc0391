#include "config/machine.h"

#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <sstream>

#include "base/file.h"
#include "base/text.h"

namespace twostep::config {
namespace {

constexpr const char* kOwnCgroups = "/proc/self/cgroup";
constexpr const char* kCgroupMount = "/sys/fs/cgroup";

std::string contents(const std::string& path) { return read_file(path, 1 << 16).value_or(""); }

/// Version 2 keeps quota and period in one file, and version 1 in two. Both spell "no quota" in a way
/// that is not a positive number.
std::optional<size_t> quota_of(const std::string& group) {
  std::istringstream numbers(contents(group + "/cpu.max") + contents(group + "/cpu.cfs_quota_us") +
                             contents(group + "/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (!(numbers >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

void tighten(std::optional<size_t>& limit, std::optional<size_t> other) {
  if (other && (!limit || other < limit)) limit = other;
}

/// Version 2 spells "no limit" as a word, and version 1 as a huge number.
std::optional<size_t> memory_limit_of(const std::string& group) {
  std::optional<size_t> limit;
  for (const char* file : {"/memory.max", "/memory.high", "/memory.limit_in_bytes"}) {
    tighten(limit, parse_number<size_t>(trim(contents(group + file))));
  }
  return limit;
}

/// In version 2, and in the hierarchy of version 1 that has `controller`.
std::optional<size_t> tightest_limit(std::string_view membership, const std::string& mount,
                                     const std::string& controller,
                                     std::optional<size_t> (*limit_of)(const std::string& group)) {
  std::optional<size_t> tightest;
  std::istringstream lines{std::string(membership)};
  for (std::string id, controllers, group;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
    const bool applies =
        controllers.empty() || ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!applies) continue;
    // A container may see its own group at the root of the mount, which the last step covers.
    for (group += '/'; group.find('/') != std::string::npos;) {
      group.erase(group.rfind('/'));
      tighten(tightest, limit_of(fmt::format("{}/{}{}", mount, controllers, group)));
    }
  }
  return tightest;
}

bool permits(const Account& account, const std::filesystem::path& path, mode_t of_folder = S_IXOTH) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return true;
  const mode_t needed = S_ISDIR(status.st_mode) ? of_folder : S_IROTH;
  const bool in_group = std::ranges::count(account.groups, status.st_gid) > 0;
  const int shift = status.st_uid == account.user ? 6 : in_group ? 3 : 0;
  return (status.st_mode >> shift & needed) != 0;
}

}  // namespace

size_t usable_cpus() {
  std::array<cpu_set_t, 8> affinity{};  // One set holds only 1,024 CPUs.
  ::sched_getaffinity(0, sizeof affinity, affinity.data());
  const size_t cpus = std::max(CPU_COUNT_S(sizeof affinity, affinity.data()), 1);
  return std::min(cpus, cgroup_cpu_quota(contents(kOwnCgroups), kCgroupMount).value_or(cpus));
}

std::optional<size_t> cgroup_cpu_quota(std::string_view membership, const std::string& mount) {
  return tightest_limit(membership, mount, "cpu", quota_of);
}

size_t usable_memory() {
  size_t memory = static_cast<size_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  for (const auto resource : {RLIMIT_DATA, RLIMIT_AS}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) memory = std::min<size_t>(memory, limit.rlim_cur);
  }
  return std::min(memory, cgroup_memory_limit(contents(kOwnCgroups), kCgroupMount).value_or(memory));
}

std::optional<size_t> memory_limit_with_sockets() {
  return tightest_limit(contents(kOwnCgroups), kCgroupMount, /*controller=*/"", memory_limit_of);
}

std::optional<size_t> cgroup_memory_limit(std::string_view membership, const std::string& mount) {
  return tightest_limit(membership, mount, "memory", memory_limit_of);
}

Result<Account> Account::find(std::string_view name) {
  std::vector<char> strings(1 << 16);
  passwd entry{};
  passwd* found = nullptr;
  ::getpwnam_r(std::string(name).c_str(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr)
    return fail("this system has no user {}; create it with useradd --system, or name another", quote(name));

  Account account{.user = entry.pw_uid};
  int count = 0;
  while (::getgrouplist(entry.pw_name, entry.pw_gid, account.groups.data(), &count) < 0)
    account.groups.resize(count);
  return account;
}

Account Account::own() {
  Account account{.user = ::geteuid(), .groups = std::vector<gid_t>(std::max(::getgroups(0, nullptr), 0))};
  account.groups.resize(
      std::max(::getgroups(static_cast<int>(account.groups.size()), account.groups.data()), 0));
  account.groups.push_back(::getegid());
  return account;
}

std::optional<std::string> Account::obstacle_to_filling(const std::string& folder) const {
  std::filesystem::path nearest = folder;
  while (is_absent(nearest)) nearest = nearest.parent_path();
  if (auto obstacle = obstacle_to_reading(nearest)) return obstacle;
  return user == 0 || permits(*this, nearest, S_IWOTH) ? std::nullopt : std::optional(nearest.string());
}

std::optional<std::string> Account::obstacle_to_listing(const std::string& folder) const {
  if (auto obstacle = obstacle_to_reading(folder)) return obstacle;
  return user == 0 || permits(*this, folder, S_IROTH) ? std::nullopt : std::optional(folder);
}

std::optional<std::string> Account::obstacle_to_reading(const std::string& path) const {
  if (user == 0) return std::nullopt;
  // The folders of both a link and its target must let the user through.
  std::error_code ignored;
  for (const std::filesystem::path& way :
       {std::filesystem::path(path), std::filesystem::canonical(path, ignored)}) {
    std::filesystem::path so_far;
    for (const std::filesystem::path& step : way) {
      so_far /= step;
      if (!permits(*this, so_far)) return so_far.string();
    }
  }
  return std::nullopt;
}

}  // namespace twostep::config
