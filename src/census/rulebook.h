#pragma once

#include <optional>
#include <string>
#include <vector>

#include "census/kind.h"
#include "config/config.h"
#include "tls/server/options.h"

namespace twostep::census {

/// What a kind's name and address came to under one `Rulebook`.
struct Standing {
  std::optional<size_t> host_entry;
  std::optional<size_t> leaning_entry;
  tls::KeyTiers keys;

  auto operator<=>(const Standing&) const = default;
};

/// What one TLS listener does with hellos. The table keeps it beyond a reload, so it holds no key or
/// authority.
class Rulebook {
 public:
  explicit Rulebook(const config::Listener& listener);

  const std::string& listener() const { return listener_; }
  const tls::ServerOptions& options() const { return options_; }
  const Edition& edition() const { return edition_; }

  /// These cover an entry's conditions and not its effect, which a preview is there to change.
  Digest host_digest(std::optional<size_t> entry) const { return entry ? hosts_[*entry] : 0; }
  Digest leaning_digest(std::optional<size_t> entry) const { return entry ? leanings_[*entry] : 0; }
  std::optional<size_t> find_host(Digest digest) const;
  std::optional<size_t> find_leaning(Digest digest) const;

  /// The result points into the rulebook.
  tls::Terms terms_for(const tls::Offer& offer, const Standing& standing) const;

 private:
  std::string listener_;
  tls::ServerOptions options_;
  bool has_http3_;
  std::vector<Digest> hosts_;
  std::vector<Digest> leanings_;
  Edition edition_;
};

}  // namespace twostep::census
