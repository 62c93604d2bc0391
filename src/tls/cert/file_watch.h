#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_stamp.h"
#include "base/result.h"

namespace twostep::tls {

/// Notices when a file of authorities, revocation lists or ECH keys changes. Blocks; for one thread at a
/// time.
class FileWatch {
 public:
  /// Watches nothing.
  FileWatch() = default;
  /// Watches a file of at most `limit` bytes for changes from now on.
  FileWatch(std::string path, size_t limit);

  const std::string& path() const { return path_; }
  Result<std::string> read() const;

  /// If the file has changed, hands its contents to `use`. Logs a failure, but not twice in a row.
  void poll(const std::function<Result<>(std::string_view)>& use);

  /// Makes the next `poll` treat the file as changed.
  void look_again();

 private:
  std::string path_;
  size_t limit_ = 0;
  std::optional<FileStamp> stamp_ = FileStamp{};  // As of the last reading; absent if another is due.
  std::string complaint_;
};

}  // namespace twostep::tls
