#include "tls/policy/fingerprint.h"

#include <algorithm>
#include <bit>
#include <string>

#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/bytes.h"
#include "base/text.h"
#include "tls/policy/offer.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

/// The shape of the text: `d` is a decimal digit, `h` a hexadecimal one, and `a` any letter or digit.
constexpr std::string_view kShape = "aaaaddddaa_hhhhhhhhhhhh_hhhhhhhhhhhh";

struct Part {
  size_t start;
  size_t size;

  std::string_view of(std::string_view text) const { return text.substr(start, size); }
};

constexpr Part kUpToSuiteCount = {0, 6};
constexpr Part kExtensionCount = {6, 2};
constexpr Part kProtocolAndSuites = {8, 16};
constexpr Part kExtensionHash = {24, 12};

/// A resuming hello adds the first two. Some clients then drop the third, and padding depends on the length.
constexpr uint16_t kResumptionExtensions[] = {TLSEXT_TYPE_pre_shared_key, TLSEXT_TYPE_early_data,
                                              TLSEXT_TYPE_session_ticket, TLSEXT_TYPE_padding};

using Hash = std::array<char, kExtensionHash.size>;

/// Of `sorted`, and then of `tail` as it is.
Hash hash_of_codes(const Codes& sorted, const Codes& tail = {}) {
  Hash hash;
  hash.fill('0');
  if (sorted.empty()) return hash;
  std::string text(5 * (sorted.size() + tail.size()), ',');
  auto next = text.begin();
  for (const Codes* codes : {&sorted, &tail}) {
    for (const uint16_t code : *codes) {
      for (const int shift : {12, 8, 4, 0}) *next++ = kHexDigits[code >> shift & 15];
      ++next;
    }
  }
  text[5 * sorted.size() - 1] = '_';
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_bytes(text).data(), text.size() - 1, digest.data());
  for (size_t i = 0; i < hash.size(); ++i)
    hash[i] = kHexDigits[i % 2 == 0 ? digest[i / 2] >> 4 : digest[i / 2] & 15];
  return hash;
}

Hash hash_of_suites(Codes suites) {
  std::ranges::sort(suites);
  return hash_of_codes(suites);
}

Hash hash_of_extensions(Codes sorted, const Codes& signature_algorithms) {
  // Without these two, the hash does not depend on the site.
  std::erase(sorted, TLSEXT_TYPE_server_name);
  std::erase(sorted, TLSEXT_TYPE_application_layer_protocol_negotiation);
  return hash_of_codes(sorted, signature_algorithms);
}

std::string_view version_code(const Codes& versions) {
  constexpr std::array<std::string_view, 5> kFromSsl3 = {"s3", "10", "11", "12", "13"};
  const uint16_t version = versions.empty() ? 0 : std::ranges::max(versions);
  if (version >= SSL3_VERSION && version <= TLS1_3_VERSION) return kFromSsl3[version - SSL3_VERSION];
  return version == 2 ? "s2" : "00";
}

std::array<char, 2> count_code(size_t count) {
  count = std::min<size_t>(count, 99);
  return {kHexDigits[count / 10], kHexDigits[count % 10]};
}

/// The ends of the first protocol's name, or of that name in hexadecimal.
std::array<char, 2> protocol_code(const Offer& offer) {
  const std::vector<std::string_view> names = offer.protocol_names();
  if (names.empty() || names.front().empty()) return {'0', '0'};
  const std::string_view name = names.front();
  if (is_alphanumeric(name.front()) && is_alphanumeric(name.back())) return {name.front(), name.back()};
  return {kHexDigits[as_bytes(name).front() >> 4], kHexDigits[as_bytes(name).back() & 15]};
}

bool fits_shape(char c, char shape) {
  switch (shape) {
    case 'a': return is_alphanumeric(c);
    case 'd': return c >= '0' && c <= '9';
    case 'h': return kHexDigits.find(c) != std::string_view::npos;
    default: return c == shape;
  }
}

}  // namespace

Fingerprint Fingerprint::of(const Offer& offer) {
  Fingerprint fingerprint;
  auto* next = fingerprint.text_.data();
  const auto append = [&](const auto& part) { next = std::ranges::copy(part, next).out; };
  *next++ = offer.is_quic() ? 'q' : 't';
  append(version_code(offer.versions));
  *next++ = offer.names_server() ? 'd' : 'i';
  append(count_code(offer.suites.size()));
  append(count_code(offer.extensions.size()));
  append(protocol_code(offer));
  *next++ = '_';
  append(hash_of_suites(offer.suites));
  *next++ = '_';
  append(hash_of_extensions(offer.extensions, offer.signature_algorithms));
  return fingerprint;
}

Result<Fingerprint> Fingerprint::parse(std::string_view text) {
  // Only the protocol's letters can be capitals.
  std::string lower = to_lower(text);
  if (!std::ranges::equal(lower, kShape, fits_shape) || (lower[0] != 't' && lower[0] != 'q') ||
      (lower[3] != 'd' && lower[3] != 'i')) {
    return fail(
        "{} is no JA4 fingerprint; copy one such as t13d1516h2_8daaf6152771_e5627efa2ab1 from the dashboard",
        quote(text));
  }
  lower.replace(kProtocolAndSuites.start, 2, text.substr(kProtocolAndSuites.start, 2));
  Fingerprint fingerprint;
  std::ranges::copy(lower, fingerprint.text_.begin());
  return fingerprint;
}

bool Fingerprint::matches(const Offer& offer, const Fingerprint& own) const {
  if (*this == own) return true;
  for (const Part part : {kUpToSuiteCount, kProtocolAndSuites}) {
    if (part.of(text()) != part.of(own.text())) return false;
  }
  Codes lasting = offer.extensions;
  for (const uint16_t type : kResumptionExtensions) std::erase(lasting, type);
  for (unsigned subset = 0; subset < 1U << std::size(kResumptionExtensions); ++subset) {
    if (!std::ranges::equal(count_code(lasting.size() + std::popcount(subset)), kExtensionCount.of(text())))
      continue;
    Codes extensions = lasting;
    for (size_t bit = 0; bit < std::size(kResumptionExtensions); ++bit) {
      const uint16_t type = kResumptionExtensions[bit];
      if ((subset >> bit & 1) != 0) extensions.insert(std::ranges::lower_bound(extensions, type), type);
    }
    const Hash hash = hash_of_extensions(std::move(extensions), offer.signature_algorithms);
    if (std::ranges::equal(hash, kExtensionHash.of(text()))) return true;
  }
  return false;
}

}  // namespace twostep::tls
