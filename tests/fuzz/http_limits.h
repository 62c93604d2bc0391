#pragma once

#include "http/message.h"

namespace twostep::fuzz {

inline constexpr http::Limits kLimits{.header_bytes = 2048, .header_count = 32};

// What we write can be a little longer than what we read.
inline constexpr http::Limits kRereadLimits{.header_bytes = 8192, .header_count = 64};

}  // namespace twostep::fuzz
