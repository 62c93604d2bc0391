#pragma once

#include "http/headers.h"

namespace twostep::http {

/// Keeps shared caches from storing a response, which Set-Cookie alone does not (RFC 9111 §7.3).
void make_private(Headers& response);

}  // namespace twostep::http
