#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/rate.h"
#include "tls/client/options.h"

namespace twostep::config {

/// An `acme` section, whose terms of service the operator has accepted.
struct Acme {
  static constexpr std::string_view kLetsEncrypt = "https://acme-v02.api.letsencrypt.org/directory";

  struct ExternalAccount {
    std::string id;
    std::string key_path;
    std::string key;  // Decoded.

    bool operator==(const ExternalAccount&) const = default;
  };

  bool operator==(const Acme&) const = default;

  std::vector<std::string> names;  // Canonical host names and IP addresses, each once.
  std::string email;
  std::string directory{kLetsEncrypt};
  std::string ca_path;     // Empty for the system's authorities.
  tls::ClientOptions tls;  // For speaking to the authority.
  std::string storage;
  std::string profile;
  std::optional<ExternalAccount> external_account;
  std::string ask;  // Empty without `on_demand`.

  /// For first orders. Let's Encrypt allows 300 at once, and the rest are left for the operator.
  Rate orders{.requests = 300, .per = std::chrono::hours(3), .burst = 250};
};

}  // namespace twostep::config
