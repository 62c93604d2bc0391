#include "crypto/header_key.h"

#include <openssl/mem.h>

#include "crypto/kernel.h"
#include "crypto/require.h"

namespace twostep::crypto {

HeaderKey::HeaderKey(const Kernel& kernel, std::span<const uint8_t> key) : kernel_(&kernel) {
  require(key.size() == key_size(kernel.cipher));
  kernel.header.expand(state_, key.data());
}

HeaderKey::~HeaderKey() { OPENSSL_cleanse(state_, sizeof state_); }

Mask HeaderKey::mask(Sample sample) const { return kernel_->header.mask(state_, sample.data()); }

void HeaderKey::mask(std::span<const uint8_t* const> samples, std::span<Mask> masks) const {
  require(masks.size() >= samples.size());
  kernel_->header.mask_run(state_, samples.data(), masks.data(), samples.size());
}

}  // namespace twostep::crypto
