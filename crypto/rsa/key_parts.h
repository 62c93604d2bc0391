#pragma once

#include <openssl/rsa.h>

#include "crypto/rsa/blinding.h"
#include "crypto/rsa/crt.h"

namespace twostep::crypto {

struct RsaKey::Parts {
  bssl::UniquePtr<RSA> public_key{RSA_new()};
  bssl::UniquePtr<BN_MONT_CTX> montgomery;  // For its modulus.
  Crt crt;
  mutable BlindingPool blindings;
};

}  // namespace twostep::crypto
