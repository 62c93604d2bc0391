#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "census/row.h"

// /clients.json, which docs/clients.md describes. Operators save it, so a change needs a new version.
namespace twostep::census {

inline constexpr int kDocumentVersion = 1;
inline constexpr size_t kLargestDocument = 32 << 20;

std::string write_document(const Tally& tally);

/// What a preview needs of a row.
struct Sighting {
  Kind kind;
  Edition edition;
  std::string user_agent;
  uint64_t handshakes = 0;
  const tls::Suite* suite = nullptr;  // Null if the kind is refused, even if only for its certificate.
  std::optional<tls::Failure> failure;
  bool has_shown_certificate = false;
};

struct Document {
  std::vector<Sighting> sightings;
  uint64_t left_out = 0;
};

/// `text` may be anything. The error follows the name of its source in a message.
Result<Document> read_document(std::string_view text);

}  // namespace twostep::census
