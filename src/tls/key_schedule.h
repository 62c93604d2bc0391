#pragma once

#include <string_view>

#include "base/bytes.h"

namespace twostep::tls {

/// RFC 8446 §7.1: HKDF-Expand-Label with an empty context. A secret is as long as its suite's hash.
void expand_label(Bytes secret, std::string_view label, MutableBytes out);

}  // namespace twostep::tls
