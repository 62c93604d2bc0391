#pragma once

#include <chrono>

namespace twostep {

using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;
using Duration = Clock::duration;

/// Calendar time, for certificates, tickets and logs.
using WallClock = std::chrono::system_clock;
using WallTime = WallClock::time_point;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace twostep
