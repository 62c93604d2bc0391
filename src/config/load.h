#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"

namespace twostep::config {

/// The outcome of loading. Each message is one line, "FILE:LINE:COLUMN: what is wrong; what to write
/// instead", and they come in the order of the files.
struct Loaded {
  std::shared_ptr<const Config> config;  // Null exactly when there are errors.
  std::vector<std::string> errors;
  std::vector<std::string> warnings;
};

/// Reads and validates a configuration file, with the certificates and other files that it names.
/// Blocks, but binds and writes nothing. Session tickets stay valid if the running configuration
/// is still held when the next is loaded.
Loaded load_file(const std::string& path);

/// The same for YAML in memory. Relative paths start at `folder`, and messages call the text `name`. It can
/// include only files that are directly in `folder`.
Loaded load_text(std::string_view yaml, const std::string& folder, std::string_view name);

/// `message`, which is about a loaded `config`, with `$NAME` in place of what came from the environment.
std::string without_secrets(const Config& config, std::string message);

}  // namespace twostep::config
