#pragma once

#include "base/result.h"
#include "cli/commands.h"
#include "cli/flag_config.h"

// `twostep run --domain`: a whole site, without a file.
namespace twostep::cli {

/// The configuration that `options` stand for.
FlagConfig site_config(const SiteOptions& options);

/// Fails if this process may not bind a port of `config`, with remedies that need no file.
Result<> check_port_privileges(const config::Config& config);

}  // namespace twostep::cli
