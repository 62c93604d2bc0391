#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/load.h"

// What several commands print.
namespace twostep::cli {

/// Writes the errors to standard error, and returns whether there is a configuration.
bool print_errors(const config::Loaded& loaded);

/// The same with the warnings.
bool print_messages(const config::Loaded& loaded);

/// Writes `yaml` to standard output, and returns the exit status.
int print_config(const std::string& yaml);

/// Writes `error` to standard error, and returns `status`.
int report(const std::string& error, int status);

/// "1 kind" or "1,200 kinds".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace twostep::cli
