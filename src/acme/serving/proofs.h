#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "tls/server/options.h"

// Challenges are answered from the storage, and so by every instance that shares it, whichever placed the
// order.
namespace twostep::acme {

/// The files in which the answer to an HTTP-01 challenge may be. `token` must have passed `is_token`.
std::vector<std::string> http_proof_paths(const config::Config& config, std::string_view token);

/// Reads TLS-ALPN-01 certificates, in the background. Empty if the configuration has no `acme`. Those of the
/// listener's `own` section, which may be null, come first: two authorities may be validating one name.
tls::FindValidation validation_finder(const config::Config& config, const config::Acme* own);

}  // namespace twostep::acme
