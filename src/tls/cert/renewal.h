#pragma once

#include <string>

#include "base/time.h"
#include "tls/cert/credential.h"

namespace twostep::tls {

/// What replaces `current`; null if its files have not changed or do not load. Logs any trouble, but not
/// again while it equals `complaint`, which the caller keeps between calls. Blocks.
CredentialPtr renew_and_log(const Credential& current, WallTime now, std::string& complaint);

/// Says that `fresh` is now in use.
void log_renewal(const Credential& fresh);

}  // namespace twostep::tls
