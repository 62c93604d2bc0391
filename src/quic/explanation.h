#pragma once

#include "tls/server/explanation.h"

namespace twostep::quic {

/// Examines the hello in a client's first datagrams, which are joined end to end in any order.
Result<tls::Explanation> explain_initials(const tls::ServerContext& context, Bytes datagrams,
                                          const std::optional<IpAddress>& address = {});

}  // namespace twostep::quic
