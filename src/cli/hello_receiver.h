#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "config/config.h"
#include "tls/server/explanation.h"

namespace twostep::cli {

using HelloHandler = std::function<void(const std::string& client, const Result<tls::Explanation>&)>;

/// Accepts clients at `address` until SIGINT or SIGTERM, and reports the hello of each as `listener` judges
/// it. Their handshakes complete, so that they do not retry with older settings, but nothing is served. If it
/// has HTTP/3, QUIC clients are reported too, and get no answer.
Result<> receive_hellos(const config::Listener& listener, const tls::ServerContext& context,
                        const config::ListenAddress& address, const HelloHandler& handler);

}  // namespace twostep::cli
