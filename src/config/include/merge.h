#pragma once

#include <span>

#include "config/reader.h"

namespace twostep::config {

/// The tree of `main` with what the `included` files add to it, as if all had been written there. Nodes keep
/// their positions, so the sections' readers need not know of includes.
const YamlNode* merge_includes(Reading& reading, const YamlNode* main,
                               std::span<const YamlNode* const> included);

}  // namespace twostep::config
