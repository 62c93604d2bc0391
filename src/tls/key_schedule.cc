#include "tls/key_schedule.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <openssl/digest.h>
#include <openssl/hkdf.h>

namespace twostep::tls {

void expand_label(Bytes secret, std::string_view label, MutableBytes out) {
  std::array<uint8_t, 32> info = {0, static_cast<uint8_t>(out.size()), static_cast<uint8_t>(label.size())};
  std::ranges::copy(label, info.begin() + 3);
  const EVP_MD* hash = secret.size() == EVP_MD_size(EVP_sha384()) ? EVP_sha384() : EVP_sha256();
  // It fails only without memory, and going on with the old key would repeat its nonces.
  if (!HKDF_expand(out.data(), out.size(), hash, secret.data(), secret.size(), info.data(),
                   label.size() + 4)) {
    std::abort();
  }
}

}  // namespace twostep::tls
