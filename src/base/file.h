#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace twostep {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  ~Descriptor() { close(); }
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    const int taken = other.release();
    close();
    fd_ = taken;
    return *this;
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void close();

 private:
  int fd_ = -1;
};

/// Whether there is surely nothing at `path`. What is out of reach is not absent. Blocks.
bool is_absent(const std::string& path);

/// The contents of a file of at most `limit` bytes. The error names the path. Blocks.
Result<std::string> read_file(const std::string& path, size_t limit);

/// The same for the rest of an open file, which errors call `name`.
Result<std::string> read_all(int fd, std::string_view name, size_t limit);

/// `read_file` for a secret that someone pasted into an editor: without a byte-order mark, and never UTF-16.
Result<std::string> read_text_file(const std::string& path, size_t limit);

/// False, with `errno` set, unless all of it was written. Blocks.
[[nodiscard]] bool write_all(int fd, std::string_view data);

}  // namespace twostep
