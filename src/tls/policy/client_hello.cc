#include "tls/policy/client_hello.h"

#include <openssl/bytestring.h>
#include <openssl/ssl.h>

namespace twostep::tls {
namespace {

CodeList list_in_extension(const SSL_CLIENT_HELLO& hello, uint16_t type) {
  const uint8_t* data = nullptr;
  size_t size = 0;
  if (!SSL_early_callback_ctx_extension_get(&hello, type, &data, &size)) return {};
  CBS extension;
  CBS list;
  CBS_init(&extension, data, size);
  if (!CBS_get_u16_length_prefixed(&extension, &list)) return {};
  return CodeList({CBS_data(&list), CBS_len(&list)});
}

}  // namespace

bool CodeList::contains(uint16_t code) const {
  for (size_t index = 0; index < size(); ++index) {
    if ((*this)[index] == code) return true;
  }
  return false;
}

ClientHello ClientHello::view(const SSL_CLIENT_HELLO& hello) {
  return {.suites = CodeList({hello.cipher_suites, hello.cipher_suites_len}),
          .groups = list_in_extension(hello, TLSEXT_TYPE_supported_groups),
          .signature_algorithms = list_in_extension(hello, TLSEXT_TYPE_signature_algorithms)};
}

}  // namespace twostep::tls
