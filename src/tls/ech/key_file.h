#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/base.h>

#include "base/result.h"

namespace twostep::tls {

/// What clients must know to encrypt a hello (RFC 9849 §4).
struct EchConfig {
  std::string encoded;
  uint8_t id = 0;
  std::string public_key;
  std::string public_name;  // Canonical. The name that such a hello shows in the clear.
};

/// An X25519 key, and the configurations under which it is published.
struct EchKey {
  /// The ECHConfigList, for DNS and for retries.
  std::string config_list() const;

  std::shared_ptr<const EVP_HPKE_KEY> pair;
  std::vector<EchConfig> configs;  // Never empty.
};

/// The keys for Encrypted Client Hello. On disk each is a PRIVATE KEY and an ECHCONFIG block (RFC 9934),
/// after a line with the format's version, which the files of other programs lack.
class EchKeyFile {
 public:
  static constexpr size_t kMaxSize = 64 << 10;

  /// One new key. Fails for a name that clients would not take.
  static Result<EchKeyFile> generate(std::string_view public_name);

  /// The errors of these two name the file. The first blocks.
  static Result<EchKeyFile> load(const std::string& path);
  static Result<EchKeyFile> parse(std::string_view text, std::string_view path);
  static Result<EchKeyFile> parse(std::string_view text);

  /// A new key, followed by the current one of this file.
  Result<EchKeyFile> rotated(std::string_view public_name) const;

  std::string to_text() const;

  /// Newest first, and never empty.
  const std::vector<EchKey>& keys() const { return keys_; }
  const EchKey& current() const { return keys_.front(); }

  /// Each once, the current one first.
  std::vector<std::string> public_names() const;

  /// All the keys, of which only the current one is offered for retries. Null if BoringSSL refuses one.
  std::shared_ptr<SSL_ECH_KEYS> for_library() const;

 private:
  explicit EchKeyFile(std::vector<EchKey> keys) : keys_(std::move(keys)) {}

  std::vector<EchKey> keys_;
};

}  // namespace twostep::tls
