#pragma once

#include <openssl/ssl.h>

#include "base/buffer.h"

namespace twostep::tls {

/// Points `ssl` at buffers: it reads from `in`, taking no more than it needs, and appends to `out`.
/// Call it before each use of `ssl`; the first call installs the BIO.
void use_buffers(SSL* ssl, Buffer& in, Buffer& out);

/// The same for a use that only writes: `ssl` finds no input.
void use_output(SSL* ssl, Buffer& out);

}  // namespace twostep::tls
