#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/time.h"
#include "tls/server_context.h"
#include "tls/session.h"

namespace twostep::tls {

/// What a server made of one hello.
struct Explanation {
  std::optional<Version> version;  // Absent if none was agreed.
  std::vector<uint16_t> offered;   // The client's suites, in its order.
  Session session;                 // Holds the name, the choice and the certificate; no suite if refused.
  std::string failure;             // The `reason` label of a refusal.
  std::string failure_detail;
};

/// Gives `records` to a real handshake, up to the server's first answer, so the result cannot differ from
/// what a client gets. Absent if the hello is not whole yet; an error if it is no hello. Blocks while a
/// certificate loads.
Result<std::optional<Explanation>> explain_hello(const ServerContext& context, Bytes records, WallTime now);

}  // namespace twostep::tls
