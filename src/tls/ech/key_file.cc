#include "tls/ech/key_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hpke.h>
#include <openssl/mem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>

#include "base/file.h"
#include "base/host_map.h"
#include "tls/base64.h"
#include "tls/cert/pem.h"
#include "tls/cert/x509.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kEchMagic = "twostep-ech-keys";
constexpr std::string_view kEchFormat = "1";
constexpr std::string_view kEchKeyLabel = "PRIVATE KEY";
constexpr std::string_view kEchConfigLabel = "ECHCONFIG";

/// Clients pad shorter names to this length, so that a hello's size does not tell them apart.
constexpr size_t kPaddedNameLength = 64;

/// RFC 8410 §7: the PKCS#8 form of an X25519 key is this, and then the key.
constexpr std::string_view kX25519Pkcs8Prefix(
    "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x6e\x04\x22\x04\x20", 16);

/// Either half of an X25519 key, wiped when it goes.
struct RawX25519 {
  ~RawX25519() { OPENSSL_cleanse(bytes.data(), bytes.size()); }

  std::array<uint8_t, X25519_PRIVATE_KEY_LEN> bytes{};
  size_t size = bytes.size();
};

std::shared_ptr<EVP_HPKE_KEY> empty_key_pair() { return {EVP_HPKE_KEY_new(), EVP_HPKE_KEY_free}; }

/// Null unless `der` is an X25519 key in PKCS#8.
std::shared_ptr<const EVP_HPKE_KEY> decode_key_pair(Bytes der) {
  CBS input;
  CBS_init(&input, der.data(), der.size());
  const KeyPtr key(EVP_parse_private_key(&input));
  auto pair = empty_key_pair();
  RawX25519 secret;
  const bool decoded =
      key != nullptr && pair != nullptr && EVP_PKEY_id(key.get()) == EVP_PKEY_X25519 &&
      EVP_PKEY_get_raw_private_key(key.get(), secret.bytes.data(), &secret.size) &&
      EVP_HPKE_KEY_init(pair.get(), EVP_hpke_x25519_hkdf_sha256(), secret.bytes.data(), secret.size);
  ERR_clear_error();
  return decoded ? pair : nullptr;
}

std::string encode_key_pair(const EVP_HPKE_KEY& pair) {
  RawX25519 secret;
  EVP_HPKE_KEY_private_key(&pair, secret.bytes.data(), &secret.size, secret.bytes.size());
  return std::string(kX25519Pkcs8Prefix).append(as_text(secret.bytes));
}

bool publishes(const EchConfig& config, const EVP_HPKE_KEY& pair) {
  RawX25519 public_key;
  EVP_HPKE_KEY_public_key(&pair, public_key.bytes.data(), &public_key.size, public_key.bytes.size());
  return config.public_key == as_text(public_key.bytes);
}

/// Reads as far as the public name. BoringSSL judges the rest.
std::optional<EchConfig> parse_ech_config(Bytes encoded) {
  EchConfig config{.encoded = std::string(as_text(encoded))};
  CBS rest, public_key, suites, public_name;
  CBS_init(&rest, encoded.data(), encoded.size());
  if (!CBS_skip(&rest, 4) ||                                    // The version and the length.
      !CBS_get_u8(&rest, &config.id) || !CBS_skip(&rest, 2) ||  // The KEM.
      !CBS_get_u16_length_prefixed(&rest, &public_key) || !CBS_get_u16_length_prefixed(&rest, &suites) ||
      !CBS_skip(&rest, 1) ||  // The length to which names are padded.
      !CBS_get_u8_length_prefixed(&rest, &public_name)) {
    return std::nullopt;
  }
  config.public_key = as_text(bytes_of(public_key));
  config.public_name = canonical_host(as_text(bytes_of(public_name)));
  return config;
}

/// Appends what an ECHConfigList holds, passing over other versions as clients do. False if it is malformed.
bool append_ech_configs(Bytes encoded, std::vector<EchConfig>& configs) {
  CBS input, list;
  CBS_init(&input, encoded.data(), encoded.size());
  if (!CBS_get_u16_length_prefixed(&input, &list) || CBS_len(&input) != 0) return false;
  while (CBS_len(&list) != 0) {
    const Bytes rest = bytes_of(list);
    uint16_t version = 0;
    CBS contents;
    if (!CBS_get_u16(&list, &version) || !CBS_get_u16_length_prefixed(&list, &contents)) return false;
    if (version != TLSEXT_TYPE_encrypted_client_hello) continue;
    std::optional<EchConfig> config = parse_ech_config(rest.first(rest.size() - CBS_len(&list)));
    if (!config) return false;
    configs.push_back(std::move(*config));
  }
  return true;
}

/// An ID that `other` lacks spares each hello a second trial decryption.
uint8_t random_id_unlike(const EchKey* other) {
  uint8_t id = 0;
  RAND_bytes(&id, 1);
  return other != nullptr && id == other->configs.front().id ? static_cast<uint8_t>(id + 1) : id;
}

Result<EchKey> generate_ech_key(std::string_view public_name, const EchKey* previous) {
  const auto pair = empty_key_pair();
  if (pair == nullptr || !EVP_HPKE_KEY_generate(pair.get(), EVP_hpke_x25519_hkdf_sha256()))
    return fail("out of memory");
  uint8_t* encoded = nullptr;
  size_t size = 0;
  if (!SSL_marshal_ech_config(&encoded, &size, random_id_unlike(previous), pair.get(),
                              canonical_host(public_name).c_str(), kPaddedNameLength)) {
    ERR_clear_error();
    return fail(
        "{} cannot be a public name; write a host name such as example.com, in ASCII letters, digits and "
        "hyphens, and not a wildcard or an IP address",
        quote(public_name));
  }
  const bssl::UniquePtr<uint8_t> owner(encoded);
  return EchKey{pair, {*parse_ech_config({encoded, size})}};
}

bool is_in_newer_ech_format(std::string_view text) {
  std::istringstream words(only_ascii(text));
  for (std::string word; words >> word;) {
    if (word == kEchMagic) return words >> word && word != kEchFormat;
  }
  return false;
}

bool holds_ech_block(const PemFile& file) {
  return std::ranges::count(file.blocks, kEchConfigLabel, &PemBlock::label) > 0;
}

/// The keys in the order of their blocks. A configuration whose key is elsewhere is left out.
Result<std::vector<EchKey>> read_ech_blocks(const std::vector<PemBlock>& blocks) {
  std::vector<EchKey> keys;
  std::vector<EchConfig> configs;
  for (const PemBlock& block : blocks) {
    const std::optional<std::string> contents = block.decode();
    if (block.label == kEchConfigLabel) {
      if (!contents || !append_ech_configs(as_bytes(*contents), configs))
        return fail("has a damaged ECHCONFIG block; copy it again");
    } else if (block.label.ends_with(kEchKeyLabel)) {
      if (!contents) return fail("has a damaged private key; copy it again");
      keys.push_back({decode_key_pair(as_bytes(*contents))});
      if (keys.back().pair == nullptr) {
        return fail(
            "has a private key that is damaged, encrypted or not X25519; make a file under a new name with "
            "`twostep ech-key FILE --public-name NAME`");
      }
    }
  }
  if (keys.empty()) return fail("holds no private key, only what is published; append the key's PEM block");
  for (EchKey& key : keys) {
    std::ranges::copy_if(configs, std::back_inserter(key.configs),
                         [&](const EchConfig& config) { return publishes(config, *key.pair); });
    if (key.configs.empty())
      return fail("has a private key that none of its ECHCONFIG blocks is for; copy it again, whole");
  }
  return keys;
}

std::string pem_text(std::string_view label, std::string_view contents) {
  return PemBlock{.label = std::string(label), .base64 = base64(as_bytes(contents))}.to_text();
}

}  // namespace

std::string EchKey::config_list() const {
  std::string list;
  for (const EchConfig& config : configs) list += config.encoded;
  return std::string{static_cast<char>(list.size() >> 8), static_cast<char>(list.size())} + list;
}

Result<EchKeyFile> EchKeyFile::generate(std::string_view public_name) {
  return generate_ech_key(public_name, nullptr).map([](const EchKey& key) { return EchKeyFile({key}); });
}

Result<EchKeyFile> EchKeyFile::rotated(std::string_view public_name) const {
  return generate_ech_key(public_name, &current()).map([&](const EchKey& key) {
    return EchKeyFile({key, current()});
  });
}

Result<EchKeyFile> EchKeyFile::load(const std::string& path) {
  return read_file(path, kMaxSize).and_then([&](const std::string& text) { return parse(text, path); });
}

Result<EchKeyFile> EchKeyFile::parse(std::string_view text, std::string_view path) {
  return parse(text).map_error([&](const std::string& error) { return fmt::format("{} {}", path, error); });
}

// No message repeats the file's text, which may be a secret.
Result<EchKeyFile> EchKeyFile::parse(std::string_view text) {
  if (is_in_newer_ech_format(text))
    return fail("is in a newer format than version {}; upgrade twostep", kEchFormat);
  const PemFile pem = split_pem(text);
  if (pem.damaged_line != 0)
    return fail("is damaged or cut short at line {}; copy it again", pem.damaged_line);
  if (!holds_ech_block(pem)) {
    if (holds_ech_block(split_pem(decode_loose_base64(text))))
      return fail("is an ECH key file in base64; decode it once more");
    return fail(
        "is not an ECH key file, since it has no ECHCONFIG block; make one under a new name with `twostep "
        "ech-key FILE --public-name NAME`");
  }
  Result<std::vector<EchKey>> keys = read_ech_blocks(pem.blocks);
  if (!keys) return tl::unexpected(keys.error());
  EchKeyFile file(std::move(*keys));
  if (file.for_library() == nullptr) {
    return fail(
        "has an ECHCONFIG whose public name, extensions or HPKE suites BoringSSL does not take; make a file "
        "under a new name with `twostep ech-key FILE --public-name NAME`");
  }
  return file;
}

std::string EchKeyFile::to_text() const {
  std::string text = fmt::format("{} {}\n", kEchMagic, kEchFormat);
  for (const EchKey& key : keys_) {
    text += pem_text(kEchKeyLabel, encode_key_pair(*key.pair));
    text += pem_text(kEchConfigLabel, key.config_list());
  }
  return text;
}

std::vector<std::string> EchKeyFile::public_names() const {
  std::vector<std::string> names;
  for (const EchKey& key : keys_) {
    for (const EchConfig& config : key.configs) {
      if (std::ranges::count(names, config.public_name) == 0) names.push_back(config.public_name);
    }
  }
  return names;
}

std::shared_ptr<SSL_ECH_KEYS> EchKeyFile::for_library() const {
  std::shared_ptr<SSL_ECH_KEYS> made(SSL_ECH_KEYS_new(), SSL_ECH_KEYS_free);
  if (made == nullptr) return nullptr;
  for (const EchKey& key : keys_) {
    const int is_for_retries = &key == &current() ? 1 : 0;
    for (const EchConfig& config : key.configs) {
      const Bytes encoded = as_bytes(config.encoded);
      if (!SSL_ECH_KEYS_add(made.get(), is_for_retries, encoded.data(), encoded.size(), key.pair.get())) {
        ERR_clear_error();
        return nullptr;
      }
    }
  }
  return made;
}

}  // namespace twostep::tls
