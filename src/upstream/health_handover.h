#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "upstream/server_set.h"

// Takes what is known of failing servers from the old process of an upgrade to the new one, as
//
//   {"version": 1, "servers": [{"upstream": "app", "address": "192.0.2.1:80", "strikes": 3, ...}]}
//
// Different releases meet here, so members are only ever added.
namespace twostep::upstream {

std::string save_health(std::span<const std::shared_ptr<ServerSet>> upstreams);

/// Servers that `saved` does not name stay as they are. So do all, if it cannot be read.
Result<> restore_health(std::string_view saved, std::span<const std::shared_ptr<ServerSet>> upstreams,
                        Instant now);

}  // namespace twostep::upstream
