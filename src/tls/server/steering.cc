#include "tls/server/steering.h"

#include <algorithm>

#include <openssl/aead.h>

namespace twostep::tls {
namespace {

constexpr uint16_t kChaCha = 0x1303;

bool is_tls13_suite(uint16_t id) { return family_of(id, Version::kTls13) != Family::kNone; }

uint16_t code_at(Bytes list, size_t offset) {
  return static_cast<uint16_t>(list[offset] << 8 | list[offset + 1]);
}

uint16_t library_choice(Bytes offered) {
  uint16_t choice = 0;
  for (size_t offset = 0; offset + 1 < offered.size(); offset += 2) {
    const uint16_t id = code_at(offered, offset);
    if (id == kChaCha && !EVP_has_aes_hardware()) return kChaCha;
    if (choice == 0 && is_tls13_suite(id)) choice = id;
  }
  return choice;
}

}  // namespace

bool Steering::begin(Bytes offered, const Suite& chosen) {
  if (library_choice(offered) == chosen.id) return false;
  original_.assign(offered.begin(), offered.end());
  list_ = {const_cast<uint8_t*>(offered.data()), offered.size()};  // BoringSSL's buffer is on the heap.
  for (size_t offset = 0; offset + 1 < list_.size(); offset += 2) {
    if (!is_tls13_suite(code_at(list_, offset))) continue;
    list_[offset] = static_cast<uint8_t>(chosen.id >> 8);
    list_[offset + 1] = static_cast<uint8_t>(chosen.id);
  }
  return true;
}

void Steering::restore() {
  std::ranges::copy(original_, list_.begin());
  *this = {};
}

}  // namespace twostep::tls
