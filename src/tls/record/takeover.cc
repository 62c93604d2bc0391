#include "tls/record/takeover.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <openssl/err.h>
#include <openssl/mem.h>

#include "tls/record/boringssl_channel.h"
#include "tls/record/native_channel.h"

namespace twostep::tls {
namespace {

using crypto::Cipher;

bool is_tls13(const SSL* ssl) { return SSL_version(ssl) == TLS1_3_VERSION; }

std::optional<Cipher> aead_of(const SSL* ssl) {
  switch (SSL_CIPHER_get_cipher_nid(SSL_get_current_cipher(ssl))) {
    case NID_aes_128_gcm: return Cipher::kAes128Gcm;
    case NID_aes_256_gcm: return Cipher::kAes256Gcm;
    case NID_chacha20_poly1305: return Cipher::kChaCha20Poly1305;
    default: return std::nullopt;
  }
}

// RFC 8446 §5.5: an AES-GCM key is good for 2^24.5 full records, and ChaCha20-Poly1305 outlasts the
// sequence number. A new key is cheap in TLS 1.3; in TLS 1.2 the limit ends the connection.
uint64_t safe_records_per_key(const SSL* ssl) {
  if (aead_of(ssl) == Cipher::kChaCha20Poly1305) return uint64_t{1} << 62;
  return uint64_t{1} << (is_tls13(ssl) ? 23 : 24);
}

// BoringSSL holds TLS 1.3 tickets back until the first write, having already spent sequence numbers on
// them. An empty write sends them, and returns 0 because our BIO never blocks.
bool flush_tickets(SSL* ssl, Buffer& out) {
  use_output(ssl, out);
  return SSL_write(ssl, "", 0) == 0;
}

std::unique_ptr<Channel> take_tls13_keys(const SSL* ssl, const Channel::Setup& setup, KeyMaterial read,
                                         KeyMaterial write) {
  bssl::Span<const uint8_t> read_secret;
  bssl::Span<const uint8_t> write_secret;
  if (!bssl::SSL_get_traffic_secrets(ssl, &read_secret, &write_secret)) return nullptr;
  read.secret = {read_secret.data(), read_secret.size()};
  write.secret = {write_secret.data(), write_secret.size()};
  return std::make_unique<NativeChannel>(setup, read, write);
}

// RFC 5246 §6.3: without MAC keys the block is the client's key, the server's, and then their IVs.
std::unique_ptr<Channel> take_tls12_keys(const SSL* ssl, const Channel::Setup& setup, KeyMaterial read,
                                         KeyMaterial write) {
  const size_t key_size = crypto::key_size(read.cipher);
  const size_t iv_size = read.cipher == Cipher::kChaCha20Poly1305 ? crypto::kNonceSize : 4;
  std::array<uint8_t, 2 * (32 + crypto::kNonceSize)> storage;
  const MutableBytes block = MutableBytes(storage).first(2 * (key_size + iv_size));

  std::unique_ptr<Channel> channel;
  if (SSL_get_key_block_len(ssl) == block.size() && SSL_generate_key_block(ssl, block.data(), block.size())) {
    read.key = block.first(key_size);
    write.key = block.subspan(key_size, key_size);
    read.iv = block.subspan(2 * key_size, iv_size);
    write.iv = block.last(iv_size);
    channel = std::make_unique<NativeChannel>(setup, read, write);
  }
  OPENSSL_cleanse(storage.data(), storage.size());
  return channel;
}

std::unique_ptr<Channel> take_keys(const SSL* ssl, const Channel::Setup& setup, Cipher cipher,
                                   const crypto::Kernel& kernel) {
  const KeyMaterial read{cipher, kernel, SSL_get_read_sequence(ssl)};
  const KeyMaterial write{cipher, kernel, SSL_get_write_sequence(ssl)};
  return is_tls13(ssl) ? take_tls13_keys(ssl, setup, read, write) : take_tls12_keys(ssl, setup, read, write);
}

/// Whether the native engine can carry on where `ssl` stands. Bytes that it had read ahead would be lost.
bool can_take_keys(const SSL* ssl) { return SSL_is_server(ssl) && aead_of(ssl) && !SSL_has_pending(ssl); }

}  // namespace

std::unique_ptr<Channel> take_over(bssl::UniquePtr<SSL> ssl, const RecordOptions& options,
                                   TrafficMetrics* metrics, Family leaning, Buffer& out) {
  if (SSL_in_init(ssl.get()) || !flush_tickets(ssl.get(), out)) {
    ERR_clear_error();
    return nullptr;
  }
  const std::optional<Cipher> cipher = aead_of(ssl.get());
  const Channel::Setup setup{
      .sizing = options.sizing,
      .traffic = metrics != nullptr ? &metrics->of(cipher, leaning) : nullptr,
      .records_per_key = std::min(options.records_per_key, safe_records_per_key(ssl.get())),
      .record_overhead = static_cast<uint8_t>(SSL_max_seal_overhead(ssl.get())),
  };
  const Engine engine = can_take_keys(ssl.get()) ? options.engine : Engine::kBoringSsl;
  if (metrics != nullptr) metrics->count_connection(engine);
  if (engine == Engine::kBoringSsl) return std::make_unique<BoringSslChannel>(setup, std::move(ssl));
  return take_keys(ssl.get(), setup, *cipher, options.kernel(*cipher));
}

}  // namespace twostep::tls
