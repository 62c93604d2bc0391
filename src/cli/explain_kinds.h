#pragma once

#include "cli/commands.h"
#include "config/config.h"
#include "tls/policy/fingerprint.h"

namespace twostep::cli {

/// Prints what `config` does with each kind of that fingerprint in a table of clients.
Result<> explain_kinds(const config::Config& config, const tls::Fingerprint& fingerprint,
                       const ExplainOptions& options);

}  // namespace twostep::cli
