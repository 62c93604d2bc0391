#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"
#include "crypto/aead.h"
#include "crypto/header_key.h"
#include "tls/record/traffic_metrics.h"

namespace twostep::quic {

/// Takes datagrams to the network.
class Transmitter {
 public:
  /// Each of `datagrams` has `segment_size` bytes, but for a shorter last one.
  virtual void transmit(const Path& path, Bytes datagrams, size_t segment_size) = 0;

  /// Whether another batch may follow now.
  virtual bool can_transmit() = 0;

 protected:
  ~Transmitter() = default;
};

/// The datagrams of one system call. Their packets are protected together, just before they leave: one call
/// of a kernel seals them all, and another makes their masks. One batch serves all the connections of a
/// worker.
class PacketBatch {
 public:
  /// What Ethernet carries over IPv6, and as many of those as one UDP message holds.
  static constexpr size_t kLargestDatagram = 1452;
  static constexpr size_t kMostDatagrams = 44;
  static constexpr size_t kMostBytes = kMostDatagrams * kLargestDatagram;

  /// Where the next datagram is to be written.
  MutableBytes room() { return {&bytes_[size_], kLargestDatagram}; }

  bool has_in_room(const uint8_t* byte) const {
    return !full() && std::less_equal()(&bytes_[size_], byte) &&
           std::less()(byte, &bytes_[size_] + kLargestDatagram);
  }

  /// Keeps what was written there. A probe of the path's size goes alone, as the system may refuse it.
  void add(const Path& path, size_t size, bool is_probe);

  bool full() const { return datagrams_ == kMostDatagrams; }

  /// Takes on the protection of a short-header packet in `room`. Its header is directly before `payload`, and
  /// room for the tag follows. `key` must last until `protect`.
  void defer_seal(const crypto::AeadKey& key, crypto::Nonce nonce, size_t header_size, MutableBytes payload,
                  tls::CipherTraffic* traffic);

  /// Whether `defer_mask` must come next, to complete that packet.
  bool awaits_mask() const { return masked_ != packets_; }
  void defer_mask(const crypto::HeaderKey& key, const uint8_t* sample);

  /// Does the work that was deferred.
  void protect();

  /// Protects and transmits all datagrams, and leaves the batch empty.
  void flush(Transmitter& transmitter);

 private:
  /// Datagrams that the system can cut from one message.
  struct Run {
    Path path;
    size_t size;
    size_t segment_size;
    bool can_grow;
  };

  std::unique_ptr<uint8_t[]> bytes_ = std::make_unique_for_overwrite<uint8_t[]>(kMostBytes);
  size_t size_ = 0;
  size_t datagrams_ = 0;
  std::vector<Run> runs_;

  // The packets that are still in the clear. A datagram has at most one with a short header.
  const crypto::AeadKey* packet_key_ = nullptr;
  const crypto::HeaderKey* header_key_ = nullptr;
  tls::CipherTraffic* traffic_ = nullptr;
  std::array<crypto::SealRequest, kMostDatagrams> requests_;
  std::array<std::array<uint8_t, crypto::kNonceSize>, kMostDatagrams> nonces_{};
  std::array<tls::Content, kMostDatagrams> payloads_;
  std::array<const uint8_t*, kMostDatagrams> samples_{};
  size_t packets_ = 0;
  size_t masked_ = 0;
};

}  // namespace twostep::quic
