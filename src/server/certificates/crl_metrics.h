#pragma once

#include "metrics/registry.h"
#include "tls/cert/client_trust.h"

namespace twostep::server {

/// Adds to a scrape when each revocation list of `trust` is due to be replaced.
void report_revocation_lists(const tls::ClientTrust& trust, metrics::Registry& scrape);

}  // namespace twostep::server
