#include "tls/server/steering.h"

#include <algorithm>

#include <openssl/aead.h>

namespace twostep::tls {
namespace {

constexpr uint16_t kChaCha = 0x1303;

bool is_tls13_suite(uint16_t id) { return family_of(id, Version::kTls13) != Family::kNone; }

uint16_t library_choice(CodeList offered) {
  if (!EVP_has_aes_hardware() && offered.contains(kChaCha)) return kChaCha;
  for (size_t index = 0; index < offered.size(); ++index) {
    if (is_tls13_suite(offered[index])) return offered[index];
  }
  return 0;
}

}  // namespace

bool Steering::begin(CodeList offered, const Suite& chosen) {
  if (library_choice(offered) == chosen.id) return false;
  const Bytes bytes = offered.bytes();
  original_.assign(bytes.begin(), bytes.end());
  list_ = {const_cast<uint8_t*>(bytes.data()), bytes.size()};  // BoringSSL's buffer is on the heap.
  for (size_t index = 0; index < offered.size(); ++index) {
    if (!is_tls13_suite(offered[index])) continue;
    list_[2 * index] = static_cast<uint8_t>(chosen.id >> 8);
    list_[2 * index + 1] = static_cast<uint8_t>(chosen.id);
  }
  return true;
}

void Steering::restore() {
  std::ranges::copy(original_, list_.begin());
  *this = {};
}

}  // namespace twostep::tls
