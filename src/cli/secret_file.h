#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace twostep::cli {

/// A file of secrets, as one command writes it. The methods print any complaint and return the exit status.
class SecretFile {
 public:
  SecretFile(std::string_view command, std::string path) : command_(command), path_(std::move(path)) {}

  /// Writes a file of mode 0600, unless one is there. `instead` says what to do then.
  int create(std::string_view text, std::string_view instead) const;

  /// Replaces the file at once by what `revise` returns, keeping its owner and mode and any link to it.
  /// No other command changes the file while `revise` runs.
  int replace(const std::function<Result<std::string>()>& revise) const;

  int complain(int status, std::string_view message) const;

 private:
  int cannot_write(const std::string& path) const;

  std::string_view command_;
  std::string path_;
};

}  // namespace twostep::cli
