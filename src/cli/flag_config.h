#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/load.h"

namespace twostep::cli {

/// `text` as a YAML scalar.
std::string yaml_string(std::string_view text);

/// A path, or an address that may be a Unix socket's, as a scalar that means the same in any folder.
std::string yaml_path(std::string_view path);
std::string yaml_address(std::string_view address);

/// A configuration that is written from a command's flags. It is loaded by the same code as a file, and its
/// messages name a flag in place of a line that the user never saw.
class FlagConfig {
 public:
  explicit FlagConfig(std::string command) : command_(std::move(command)) {}

  /// Appends one line of YAML. What is wrong with it is blamed on `flag`.
  void add(std::string_view line, std::string_view flag = {});

  /// Appends the upstream `app`, for a `--to` that is an address, a port or a URL.
  void add_upstream(std::string_view to);

  void add_metrics(std::string_view address);

  /// Makes loading fail, for a fault that the YAML cannot show.
  void refuse(std::string_view flag, std::string_view why);

  const std::string& yaml() const { return yaml_; }

  config::Loaded load() const;

 private:
  std::string blame(std::string_view flag, std::string_view why) const;
  std::string reword(std::string_view message) const;

  std::string command_;
  std::string yaml_;
  std::vector<std::string> flags_;  // One for each line.
  std::vector<std::string> refusals_;
};

}  // namespace twostep::cli
