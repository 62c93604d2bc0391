#pragma once

#include <openssl/base.h>

namespace twostep::tls {

/// Makes a server compress its TLS 1.3 Certificate message with Brotli or zlib for clients that ask
/// (RFC 8879). Results are cached by the message's exact bytes.
[[nodiscard]] bool enable_certificate_compression(SSL_CTX* context);

}  // namespace twostep::tls
