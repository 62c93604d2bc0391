#pragma once

#include <cstdint>

#include "base/time.h"

namespace twostep {

/// A token bucket's terms: it holds `burst` tokens, and gains `requests` of them every `per`.
struct Rate {
  uint32_t requests = 1;
  Duration per = std::chrono::seconds(1);
  uint32_t burst = 1;

  bool operator==(const Rate&) const = default;
};

}  // namespace twostep
