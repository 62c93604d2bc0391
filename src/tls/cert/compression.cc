#include "tls/cert/compression.h"

#include <zlib.h>

#include <mutex>
#include <vector>

#include <brotli/encode.h>
#include <openssl/bytestring.h>
#include <openssl/ssl.h>

#include "base/bytes.h"
#include "base/lru_cache.h"

namespace twostep::tls {
namespace {

constexpr size_t kCachedMessages = 4096;

/// A cache miss is paid on an event loop. Brotli's default of 11 takes milliseconds, and gains little on
/// certificates, which are mostly keys and signatures.
constexpr int kBrotliQuality = 4;
constexpr int kBrotliWindowBits = 16;

/// These return nothing on failure.
std::vector<uint8_t> with_brotli(Bytes message) {
  std::vector<uint8_t> out(BrotliEncoderMaxCompressedSize(message.size()));
  size_t size = out.size();
  const bool ok = BrotliEncoderCompress(kBrotliQuality, kBrotliWindowBits, BROTLI_MODE_GENERIC,
                                        message.size(), message.data(), &size, out.data());
  out.resize(ok ? size : 0);
  return out;
}

std::vector<uint8_t> with_zlib(Bytes message) {
  std::vector<uint8_t> out(compressBound(message.size()));
  uLongf size = out.size();
  const bool ok = compress(out.data(), &size, message.data(), message.size()) == Z_OK;
  out.resize(ok ? size : 0);
  return out;
}

/// Each algorithm has a cache of its own. The key is the whole message, since that varies with the staple
/// and with whether the client asked for one.
template <std::vector<uint8_t> (*Compress)(Bytes)>
int compress_cached(SSL* /*ssl*/, CBB* out, const uint8_t* data, size_t size) {
  static std::mutex mutex;
  static LruCache<std::vector<uint8_t>> cache(kCachedMessages);
  const Bytes message(data, size);
  {
    const std::scoped_lock lock(mutex);
    if (const auto* known = cache.use(as_text(message)))
      return CBB_add_bytes(out, known->data(), known->size());
  }
  std::vector<uint8_t> compressed = Compress(message);
  if (compressed.empty() || !CBB_add_bytes(out, compressed.data(), compressed.size())) return 0;
  const std::scoped_lock lock(mutex);
  cache.put(as_text(message), std::move(compressed));
  return 1;
}

}  // namespace

bool enable_certificate_compression(SSL_CTX* context) {
  return SSL_CTX_add_cert_compression_alg(context, TLSEXT_cert_compression_brotli,
                                          compress_cached<with_brotli>, nullptr) &&
         SSL_CTX_add_cert_compression_alg(context, TLSEXT_cert_compression_zlib, compress_cached<with_zlib>,
                                          nullptr);
}

}  // namespace twostep::tls
