#pragma once

#include <array>
#include <string_view>

#include <openssl/base.h>

namespace twostep::tls {

/// A hello's JA4 fingerprint, as FoxIO specifies it: "t13d1516h2_8daaf6152771_e5627efa2ab1". It tells TLS
/// libraries and their settings apart, and any client can imitate another's.
class Fingerprint {
 public:
  static Fingerprint of(const SSL_CLIENT_HELLO& hello);

  /// Empty if there was no hello. Otherwise it has only letters, digits and underscores.
  std::string_view text() const { return {text_.data(), text_.front() == '\0' ? 0 : text_.size()}; }

 private:
  std::array<char, 36> text_{};
};

}  // namespace twostep::tls
