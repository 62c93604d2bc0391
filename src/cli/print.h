#pragma once

#include <string>

#include "config/load.h"

// What `check` and `run --print-config` share.
namespace twostep::cli {

/// Writes the errors and warnings to standard error, and returns whether there is a configuration.
bool print_messages(const config::Loaded& loaded);

/// Writes `yaml` to standard output, and returns the exit status.
int print_config(const std::string& yaml);

}  // namespace twostep::cli
