#include "tls/cert/file_watch.h"

#include <utility>

#include "base/file.h"
#include "base/log.h"

namespace twostep::tls {

FileWatch::FileWatch(std::string path, size_t limit)
    : path_(std::move(path)), limit_(limit), stamp_(FileStamp::of(path_)) {}

Result<std::string> FileWatch::read() const { return read_file(path_, limit_); }

void FileWatch::poll(const std::function<Result<>(std::string_view)>& use) {
  const FileStamp stamp = FileStamp::of(path_);
  if (stamp == stamp_) return;
  const Result<std::string> contents = read();
  // Reading may work next time although the file stays as it is, unless the file is too large.
  stamp_ = contents || static_cast<size_t>(stamp.size) > limit_ ? std::optional(stamp) : std::nullopt;
  const Result<> used = contents.and_then(use);
  if (used) {
    complaint_.clear();
  } else if (std::exchange(complaint_, used.error()) != used.error()) {
    log::warning("cannot reload a file; its old contents still apply", {{"cause", complaint_}});
  }
}

void FileWatch::look_again() {
  if (stamp_ != FileStamp{}) stamp_.reset();  // A pipe cannot be read twice.
}

}  // namespace twostep::tls
