#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "base/result.h"

namespace twostep::server {

/// The file that names the serving process. It stays open, and an upgrade passes its descriptor on, because
/// a process that has given up root could not open it again.
class PidFile {
 public:
  /// Opens `path` without changing what it holds. `inherited` is used instead if it is that file.
  static Result<std::unique_ptr<PidFile>> open(const std::string& path, Descriptor inherited = {});

  PidFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}

  /// Removes the file, or failing that empties it, unless it names another process.
  ~PidFile();

  Result<> write_own_pid();

  int fd() const { return file_.get(); }

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace twostep::server
