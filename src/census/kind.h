#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tls/policy/key_kinds.h"
#include "tls/policy/offer.h"
#include "tls/server/failure.h"

namespace twostep::census {

/// Stands for a part of a configuration, and is the same in every process. Zero stands for none.
using Digest = uint64_t;

/// Hellos that any one configuration treats alike, unless it tells their names or addresses further apart.
struct Kind {
  std::string listener;
  tls::Offer offer;

  // What the name and the address came to, which is all that is kept of them.
  Digest host_entry = 0;
  Digest leaning_entry = 0;
  tls::KeyTiers keys;

  /// A refusal that is not the configuration's doing. It makes a kind of its own, or else a broken imitation
  /// of a browser's hello would mark that browser as refused.
  std::optional<tls::Failure> fault;
};

/// The three parts of a configuration that sort clients by name or address.
struct Edition {
  Digest hosts = 0;
  Digest leanings = 0;
  Digest certificates = 0;
};

/// Stands for a kind within one census. Zero stands for none.
using KindId = uint64_t;

/// A connection's link to its kind.
struct Visit {
  KindId kind = 0;
  bool has_made_request = false;
};

}  // namespace twostep::census
