#pragma once

#include <string>
#include <string_view>

#include "config/config.h"

namespace twostep::config {

/// Stands for the value of a header whose name suggests a secret.
inline constexpr std::string_view kHiddenValue = "<hidden>";

/// `config` as YAML that loads again, with defaults filled in and paths made absolute. Comments describe
/// the certificates. It holds no secret, and `!env` stays as it was written.
std::string effective_yaml(const Config& config);

}  // namespace twostep::config
