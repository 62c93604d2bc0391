#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>

#include "config/machine.h"
#include "config/scalars.h"
#include "config/sections/sections.h"

namespace twostep::config {
namespace {

/// A disk is wanted: /tmp is often in memory, and /dev/shm always.
std::string default_buffer_directory() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string_view folder = chosen != nullptr ? chosen : "";
  return folder.starts_with('/') && !folder.starts_with("/dev/shm") ? std::string(folder) : "/var/tmp";
}

bool has_buffering_route(const Listener& listener) {
  return std::ranges::any_of(listener.routes, &Route::buffer_request);
}

}  // namespace

void read_buffer_directory(const Value& value, const Account& account, Config& config) {
  std::string& folder = config.buffer_directory;
  if (!value.read_folder_path(folder)) folder = default_buffer_directory();
  if (config.limits.buffer_disk == 0 || std::ranges::none_of(config.listeners, has_buffering_route)) return;

  struct statvfs disk{};
  if (::statvfs(folder.c_str(), &disk) != 0 || (disk.f_flag & ST_RDONLY) != 0 ||
      account.obstacle_to_filling(folder)) {
    value.warn(
        "the serving user cannot write in {}, so buffer_request will refuse bodies over {}; name a writable "
        "folder in buffer_directory",
        folder, format_size(config.limits.buffer_memory));
  } else if (const uint64_t size = uint64_t{disk.f_blocks} * disk.f_frsize;
             size != 0 && size < config.limits.buffer_disk) {
    value.warn(
        "the disk of {} holds only {}, so one client could fill it; lower limits.buffer_disk, or name "
        "another folder in buffer_directory",
        folder, format_size(size));
  }
}

}  // namespace twostep::config
