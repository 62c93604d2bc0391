#pragma once

#include "config/config.h"

namespace twostep::request {

/// A route with rules, which a request did not take but which a backend could read its path as being under.
struct Rival {
  enum class Kind : uint8_t {
    kOtherBackend,
    kSameBackend,
    // It has no prefix, and serves the same backend as the route taken, which strips one. That puts all of
    // that route's requests in question, so a rule that the operator gave it overrides the rival's.
    kWholeBackend,
  };

  bool operator==(const Rival&) const = default;

  const config::Route* route = nullptr;
  Kind kind = Kind::kSameBackend;
};

}  // namespace twostep::request
