#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "census/forecast.h"
#include "census/row.h"

// /clients.json, which docs/clients.md describes. Operators save it, so a change needs a new version.
namespace twostep::census {

inline constexpr int kDocumentVersion = 1;
inline constexpr size_t kLargestDocument = 32 << 20;

/// Those of the configuration that is in force. One without TLS is null.
using RunningListeners = std::span<const std::shared_ptr<const Forecaster>>;

std::string write_document(const Tally& tally, RunningListeners running);

/// What a preview needs of a row.
struct Sighting {
  Kind kind;
  Edition edition;
  std::string user_agent;
  uint64_t handshakes = 0;
  Showings showings;  // They add up to no more than that.
  std::string got;    // The name of its latest hello's failure or suite.

  // What the server's running configuration has for it.
  const tls::Suite* suite = nullptr;  // Null for a refusal.
  Demand demand = Demand::kOff;
};

struct Document {
  std::vector<Sighting> sightings;
  uint64_t left_out = 0;
  uint64_t tls_listeners = 0;  // How many the server has.
};

/// `text` may be anything. The error follows the name of its source in a message.
Result<Document> read_document(std::string_view text);

}  // namespace twostep::census
