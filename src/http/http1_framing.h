#pragma once

#include "http/message.h"

namespace twostep::http {

/// Sets `has_body` and `content_length` from an HTTP/1.x head's framing fields (RFC 9112 §6.3).
/// A backend may list one length several times, or name the coding `identity`. That clears `keep_alive`.
Parsed<void> read_framing(const Headers& hop_by_hop, Sender sender, Message& message);

}  // namespace twostep::http
