#pragma once

#include <memory>

#include "base/result.h"
#include "tls/server/context.h"

namespace twostep::tls {

using ContextFactory = Result<std::shared_ptr<const ServerContext>> (*)(ServerOptions);

/// Runs a handshake in memory for each TLS 1.3 suite, between a client that offers them all and a server
/// that allows only that one. The error says which did not end on its suite.
Result<> prove_steering(ContextFactory make_context);

}  // namespace twostep::tls
