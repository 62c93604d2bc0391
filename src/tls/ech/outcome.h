#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <openssl/base.h>

namespace twostep::tls {

class EchKeys;
struct Offer;

/// What became of a hello's Encrypted Client Hello extension.
///
/// A client without a key sends noise in it, called GREASE, which is made to look like a hello under an
/// unknown key. Only the name in the clear tells them apart, so `kRejected` and `kGrease` are a guess.
enum class EchOutcome : uint8_t {
  kAccepted,
  kRejected,  // Not decrypted, and sent under one of our public names.
  kGrease,    // Not decrypted, and sent under any other name.
  kIgnored,   // The listener has no keys.
  kAbsent,
};

/// The first of them, which are those that a listener with keys counts.
inline constexpr size_t kCountedEchOutcomes = static_cast<size_t>(EchOutcome::kIgnored);

/// `hello` and its canonical `server_name` are the inner ones if it was decrypted. `keys` may be null.
EchOutcome ech_outcome(const SSL* ssl, const Offer& offer, std::string_view server_name, const EchKeys* keys);

/// The `result` label in the metrics, and the same in a sentence. Both are empty for `kAbsent`.
std::string_view name(EchOutcome outcome);
std::string_view describe(EchOutcome outcome);

}  // namespace twostep::tls
