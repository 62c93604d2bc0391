#pragma once

#include <cstdint>
#include <memory>

#include "base/result.h"
#include "tls/server/context.h"

namespace twostep::tls {

using ContextFactory = Result<std::shared_ptr<const ServerContext>> (*)(ServerOptions);

enum class TrialHello : uint8_t { kPlain, kEncrypted };

/// Runs a handshake in memory for each TLS 1.3 suite, between a client that offers them all and a server
/// that allows only that one. The error says which did not end on its suite.
Result<> prove_steering(ContextFactory make_context, TrialHello hello);

}  // namespace twostep::tls
