#pragma once

#include <string>

#include "config/yaml/environment.h"

namespace twostep::config {

/// `printed`, which is YAML from an emitter, with `!env NAME` back in place of each value that came from
/// there. It works on the finished text, so that no key's printer can forget it.
std::string restore_variables(const std::string& printed, const Environment& environment);

}  // namespace twostep::config
