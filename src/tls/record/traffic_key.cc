#include "tls/record/traffic_key.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include <openssl/mem.h>

#include "tls/key_schedule.h"

namespace twostep::tls {
namespace {

using crypto::kTagSize;

void write_header(ContentType type, size_t length, MutableBytes out) {
  out[0] = static_cast<uint8_t>(type);
  out[1] = kRecordVersion >> 8;
  out[2] = kRecordVersion & 0xff;
  out[3] = static_cast<uint8_t>(length >> 8);
  out[4] = static_cast<uint8_t>(length);
}

/// RFC 5246 §6.2.3.3: the sequence number, then the header that the plaintext would have had.
std::array<uint8_t, 13> tls12_additional_data(uint64_t sequence, ContentType type, size_t length) {
  std::array<uint8_t, 13> data;
  const uint64_t big_endian = htobe64(sequence);
  std::memcpy(data.data(), &big_endian, sizeof big_endian);
  write_header(type, length, MutableBytes(data).last(kRecordHeaderSize));
  return data;
}

/// RFC 8446 §5.4: the last non-zero byte is the real content type.
TrafficKey::Opened strip_padding(Bytes inner) {
  while (!inner.empty() && inner.back() == 0) inner = inner.first(inner.size() - 1);
  if (inner.empty()) return {};
  return {static_cast<ContentType>(inner.back()), inner.first(inner.size() - 1)};
}

}  // namespace

TrafficKey::TrafficKey(const KeyMaterial& material)
    : kernel_(material.kernel),
      sequence_(material.sequence),
      secret_size_(static_cast<uint8_t>(material.secret.size())),
      cipher_(material.cipher) {
  if (is_tls13()) {
    std::ranges::copy(material.secret, secret().begin());
    derive_key();
  } else {
    std::ranges::copy(material.key.first(key().size()), key_.begin());
    std::ranges::copy(material.iv, MutableBytes(iv_).first(material.iv.size()).begin());
  }
}

TrafficKey::~TrafficKey() {
  OPENSSL_cleanse(secret_.data(), secret_.size());
  OPENSSL_cleanse(key_.data(), key_.size());
  OPENSSL_cleanse(iv_.data(), iv_.size());
}

void TrafficKey::seal_one(ContentType type, const Content& content, Buffer& out) {
  const size_t size = content.size() + overhead();
  Framing framing;
  const crypto::SealRequest request = frame(type, content, out.reserve(size).first(size), framing);
  expanded().seal({&request, 1});
  out.commit(size);
}

void TrafficKey::seal(ContentType type, std::span<const Content> run, Buffer& out) {
  // Most responses are one record, and are spared setting up the arrays below.
  if (run.size() == 1) return seal_one(type, run.front(), out);

  size_t size = run.size() * overhead();
  for (const Content& content : run) size += content.size();
  MutableBytes room = out.reserve(size);

  std::array<Framing, kMaxRecordRun> framings;
  std::array<crypto::SealRequest, kMaxRecordRun> requests;
  for (size_t i = 0; i < run.size(); ++i) {
    const MutableBytes record = room.first(run[i].size() + overhead());
    requests[i] = frame(type, run[i], record, framings[i]);
    room = room.subspan(record.size());
  }
  expanded().seal({requests.data(), run.size()});
  out.commit(size);
}

crypto::SealRequest TrafficKey::frame(ContentType type, const Content& content, MutableBytes record,
                                      Framing& framing) {
  const MutableBytes sealed = record.subspan(kRecordHeaderSize + explicit_nonce_size());
  framing.nonce = nonce();
  const uint64_t sequence = sequence_++;
  if (is_tls13()) {
    write_header(ContentType::kApplicationData, record.size() - kRecordHeaderSize, record);
    return {framing.nonce.data(),
            record.first(kRecordHeaderSize),
            content.body,
            static_cast<uint8_t>(type),
            sealed,
            content.prefix};
  }
  write_header(type, record.size() - kRecordHeaderSize, record);
  std::ranges::copy(Bytes(framing.nonce).last(explicit_nonce_size()), &record[kRecordHeaderSize]);
  framing.additional_data = tls12_additional_data(sequence, type, content.size());
  return {framing.nonce.data(), framing.additional_data, content.body, std::nullopt, sealed, content.prefix};
}

std::optional<TrafficKey::Opened> TrafficKey::open(Bytes record, MutableBytes room) {
  if (record.size() < kRecordHeaderSize + explicit_nonce_size() + kTagSize) return std::nullopt;
  const Bytes sealed = record.subspan(kRecordHeaderSize + explicit_nonce_size());
  const MutableBytes content = room.first(sealed.size() - kTagSize);
  NonceBytes record_nonce = nonce();
  if (is_tls13()) {
    if (!expanded().open(record_nonce, record.first(kRecordHeaderSize), sealed, content)) return std::nullopt;
    ++sequence_;
    return strip_padding(content);
  }
  // The sender chooses the explicit part, and OpenSSL's is not the sequence number.
  std::ranges::copy_backward(record.subspan(kRecordHeaderSize, explicit_nonce_size()), record_nonce.end());
  const auto type = static_cast<ContentType>(record[0]);
  const auto additional_data = tls12_additional_data(sequence_, type, content.size());
  if (!expanded().open(record_nonce, additional_data, sealed, content)) return std::nullopt;
  ++sequence_;
  return Opened{type, content};
}

void TrafficKey::update() {
  decltype(secret_) next{};
  expand_label(secret(), "tls13 traffic upd", MutableBytes(next).first(secret_size_));
  secret_ = next;
  OPENSSL_cleanse(next.data(), next.size());
  derive_key();
  sequence_ = 0;
}

// RFC 8446 §5.3 and RFC 7905 §2: the IV, exclusive-or the sequence number. GCM's IV in TLS 1.2 is four
// bytes followed by zeros, so there the same rule makes the sequence number the explicit nonce.
TrafficKey::NonceBytes TrafficKey::nonce() const {
  NonceBytes result = iv_;
  uint64_t tail = 0;
  std::memcpy(&tail, &result[4], sizeof tail);
  tail ^= htobe64(sequence_);
  std::memcpy(&result[4], &tail, sizeof tail);
  return result;
}

// RFC 8446 §7.3.
void TrafficKey::derive_key() {
  expand_label(secret(), "tls13 key", key());
  expand_label(secret(), "tls13 iv", iv_);
  expanded_.reset();
}

const crypto::AeadKey& TrafficKey::expanded() {
  if (!expanded_) expanded_ = std::make_unique<crypto::AeadKey>(kernel_, key());
  return *expanded_;
}

}  // namespace twostep::tls
