#pragma once

#include <array>
#include <compare>
#include <string_view>

#include "base/result.h"

namespace twostep::tls {

struct Offer;

/// A hello's JA4 fingerprint, as FoxIO specifies it: "t13d1516h2_8daaf6152771_e5627efa2ab1". It tells TLS
/// libraries and their settings apart, and any client can imitate another's.
class Fingerprint {
 public:
  static Fingerprint of(const Offer& offer);
  static Result<Fingerprint> parse(std::string_view text);

  /// Empty if there was no hello. Otherwise it has only letters, digits and underscores.
  std::string_view text() const { return {text_.data(), text_.front() == '\0' ? 0 : text_.size()}; }

  /// Whether this is `own`, the fingerprint of `offer`, or would be but for the extensions that come and go
  /// when a client resumes.
  bool matches(const Offer& offer, const Fingerprint& own) const;

  auto operator<=>(const Fingerprint&) const = default;

 private:
  std::array<char, 36> text_{};
};

}  // namespace twostep::tls
