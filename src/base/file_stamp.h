#pragma once

#include <cstdint>
#include <string>

namespace twostep {

/// Tells one version of a file from another without reading it. Links are followed, so swapping one
/// changes the stamp.
struct FileStamp {
  /// Blocks. Anything but a regular file has the default stamp: a pipe cannot be read twice.
  static FileStamp of(const std::string& path);

  bool exists() const { return *this != FileStamp{}; }
  bool operator==(const FileStamp&) const = default;

  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t changed_ns = 0;  // The inode's change time, which `cp -p` and `touch` cannot set back.
};

}  // namespace twostep
