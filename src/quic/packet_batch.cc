#include "quic/packet_batch.h"

#include <algorithm>

namespace twostep::quic {
namespace {

/// RFC 9001 §5.4.1. The packet number ends the header, and the first byte has its length.
void mask_short_header(MutableBytes header, const crypto::Mask& mask) {
  const MutableBytes number = header.last((header[0] & 0x03U) + 1);
  header[0] ^= static_cast<uint8_t>(mask[0] & 0x1f);
  for (size_t i = 0; i < number.size(); ++i) number[i] ^= mask[1 + i];
}

}  // namespace

void PacketBatch::add(const Path& path, size_t size, bool is_probe) {
  size_ += size;
  ++datagrams_;
  Run* last = runs_.empty() ? nullptr : &runs_.back();
  if (last != nullptr && last->can_grow && !is_probe && size <= last->segment_size && path == last->path) {
    last->size += size;
    last->can_grow = size == last->segment_size;
  } else {
    runs_.push_back({path, size, size, !is_probe});
  }
}

void PacketBatch::defer_seal(const crypto::AeadKey& key, crypto::Nonce nonce, size_t header_size,
                             MutableBytes payload, tls::CipherTraffic* traffic) {
  if (&key != packet_key_) protect();
  packet_key_ = &key;
  traffic_ = traffic;
  std::ranges::copy(nonce, nonces_[packets_].begin());
  payloads_[packets_] = {payload};
  requests_[packets_] = {.nonce = nonces_[packets_].data(),
                         .aad = {payload.data() - header_size, header_size},
                         .plaintext = payload,
                         .out = {payload.data(), payload.size() + crypto::kTagSize}};
  ++packets_;
}

void PacketBatch::defer_mask(const crypto::HeaderKey& key, const uint8_t* sample) {
  header_key_ = &key;
  samples_[masked_++] = sample;
}

void PacketBatch::protect() {
  if (packets_ == 0) return;
  const tls::RecordTimer timer(traffic_, tls::Direction::kOut, packets_);
  packet_key_->seal(std::span(requests_).first(packets_));
  std::array<crypto::Mask, kMostDatagrams> masks;
  header_key_->mask(std::span(samples_).first(packets_), masks);
  for (size_t i = 0; i < packets_; ++i) {
    const size_t header_size = requests_[i].aad.size();
    mask_short_header({requests_[i].out.data() - header_size, header_size}, masks[i]);
  }
  timer.count(std::span(payloads_).first(packets_));
  packets_ = masked_ = 0;
}

void PacketBatch::flush(Transmitter& transmitter) {
  protect();
  const uint8_t* next = bytes_.get();
  for (const Run& run : runs_) {
    transmitter.transmit(run.path, {next, run.size}, run.segment_size);
    next += run.size;
  }
  runs_.clear();
  size_ = datagrams_ = 0;
}

}  // namespace twostep::quic
