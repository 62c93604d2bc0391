#pragma once

#include <cstdlib>

namespace twostep::crypto {

/// A wrong size is a bug in the caller, and going on would touch memory that is not ours.
inline void require(bool condition) {
  if (!condition) [[unlikely]] {
    std::abort();
  }
}

}  // namespace twostep::crypto
