// Times the protection of QUIC packets by each kernel, beside BoringSSL, and prints Markdown tables.
//
// All contenders take turns in each round, for a fraction of a millisecond of the thread's CPU time. A ratio
// is taken within a round, so that a machine whose speed drifts does not bend it.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

#include "crypto/header_key.h"

namespace twostep::crypto {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr size_t kRounds = 1001;
constexpr size_t kBatchPackets = 44;  ///< Of the largest size, as many as one GSO call sends.
constexpr size_t kBatchesPerTurn = 8;
constexpr size_t kNumberSize = 2;

struct Shape {
  size_t packet_size, header_size;

  size_t text_size() const { return packet_size - header_size - kTagSize; }
};

/// A batch of packets, end to end in one buffer, and the keys that protect them there.
class Batch {
 public:
  Batch(const Kernel& kernel, Cipher cipher, Shape shape)
      : shape_(shape),
        key_(kernel, Bytes(key_size(cipher), 1)),
        header_key_(kernel, Bytes(key_size(cipher), 2)),
        wire_(kBatchPackets * shape.packet_size) {
    for (size_t i = 0; i < kBatchPackets; ++i) nonces_[i].fill(static_cast<uint8_t>(i));
  }

  void protect_singly() {
    for (size_t i = 0; i < kBatchPackets; ++i) {
      key_.seal(nonces_[i], header(i), payload(i).first(shape_.text_size()), payload(i));
      apply(header_key_.mask(sample(i)), header(i));
    }
  }

  void protect_together() {
    for (size_t i = 0; i < kBatchPackets; ++i) {
      run_[i] = {nonces_[i].data(), header(i), payload(i).first(shape_.text_size()), std::nullopt,
                 payload(i)};
      samples_[i] = sample(i).data();
    }
    key_.seal(run_);
    header_key_.mask(samples_, masks_);
    for (size_t i = 0; i < kBatchPackets; ++i) apply(masks_[i], header(i));
  }

  /// Opens what was last protected, and leaves it as it is.
  void unprotect_singly() {
    for (size_t i = 0; i < kBatchPackets; ++i) {
      const std::span bare = std::span(opened_).first(shape_.header_size);
      std::ranges::copy(header(i), bare.begin());
      apply(header_key_.mask(sample(i)), bare);
      if (!key_.open(nonces_[i], bare, payload(i), std::span(opened_).subspan(bare.size()))) std::abort();
    }
  }

  const Bytes& wire() const { return wire_; }

 private:
  std::span<uint8_t> packet(size_t i) { return {&wire_[i * shape_.packet_size], shape_.packet_size}; }
  std::span<uint8_t> header(size_t i) { return packet(i).first(shape_.header_size); }
  std::span<uint8_t> payload(size_t i) { return packet(i).subspan(shape_.header_size); }
  Sample sample(size_t i) { return payload(i).subspan<4 - kNumberSize, kSampleSize>(); }

  static void apply(const Mask& mask, std::span<uint8_t> header) {
    header[0] ^= static_cast<uint8_t>(mask[0] & 0x1f);
    for (size_t i = 0; i < kNumberSize; ++i) header.last(kNumberSize)[i] ^= mask[1 + i];
  }

  Shape shape_;
  AeadKey key_;
  HeaderKey header_key_;
  Bytes wire_, opened_ = Bytes(shape_.packet_size);
  std::array<std::array<uint8_t, kNonceSize>, kBatchPackets> nonces_{};
  std::array<SealRequest, kBatchPackets> run_;
  std::array<const uint8_t*, kBatchPackets> samples_{};
  std::array<Mask, kBatchPackets> masks_{};
};

double cpu_nanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// One way to handle a batch, and the nanoseconds that it took for each packet in each round.
class Contender {
 public:
  using Operation = void (Batch::*)();

  Contender(const Kernel& kernel, Cipher cipher, Shape shape, Operation operation)
      : batch_(kernel, cipher, shape), operation_(operation) {
    batch_.protect_singly();
  }

  void take_turn() {
    (batch_.*operation_)();  // Another contender has just had the caches.
    const double start = cpu_nanoseconds();
    for (size_t i = 0; i < kBatchesPerTurn; ++i) (batch_.*operation_)();
    times_.push_back((cpu_nanoseconds() - start) / (kBatchesPerTurn * kBatchPackets));
  }

  double nanoseconds() const { return median(times_); }

  double times_as_fast_as(const Contender& other) const {
    std::vector<double> ratios(times_.size());
    std::ranges::transform(other.times_, times_, ratios.begin(), std::divides());
    return median(ratios);
  }

  bool agrees_with(const Contender& other) const { return batch_.wire() == other.batch_.wire(); }

 private:
  Batch batch_;
  Operation operation_;
  std::vector<double> times_;
};

/// Prints one row. False if the kernel and BoringSSL made different packets.
bool compare(const Kernel& kernel, Cipher cipher, Shape data, Shape ack) {
  const Kernel& boringssl = *kernels(cipher).back();
  Contender peer(boringssl, cipher, data, &Batch::protect_singly);
  Contender singly(kernel, cipher, data, &Batch::protect_singly);
  Contender together(kernel, cipher, data, &Batch::protect_together);
  Contender peer_opening(boringssl, cipher, ack, &Batch::unprotect_singly);
  Contender opening(kernel, cipher, ack, &Batch::unprotect_singly);
  for (size_t round = 0; round < kRounds; ++round) {
    for (Contender* each : {&peer, &singly, &together, &peer_opening, &opening}) each->take_turn();
  }
  std::printf("| %s `%s` | %.0f | %.2f | %.2f | %.2f | %.0f | %.2f |\n", std::string(name(cipher)).c_str(),
              std::string(name(kernel)).c_str(), together.nanoseconds(), together.times_as_fast_as(singly),
              singly.times_as_fast_as(peer), together.times_as_fast_as(peer), opening.nanoseconds(),
              opening.times_as_fast_as(peer_opening));
  return singly.agrees_with(peer) && together.agrees_with(peer) && opening.agrees_with(peer_opening);
}

bool print_table(Shape data) {
  const Shape ack{data.header_size + 14 + kTagSize, data.header_size};
  std::printf(
      "| %zu-byte packets, %zu-byte headers | Batch, ns a packet | Batch, times single calls "
      "| Single calls, times BoringSSL | Batch, times BoringSSL | ACK, ns | ACK, times BoringSSL |\n"
      "| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n",
      data.packet_size, data.header_size);
  for (const Cipher cipher : kCiphers) {
    for (const Kernel* kernel : kernels(cipher).first(kernels(cipher).size() - 1)) {
      if (!compare(*kernel, cipher, data, ack)) return false;
    }
  }
  std::puts("");
  return true;
}

}  // namespace
}  // namespace twostep::crypto

int main() {
  using twostep::crypto::print_table;
  if (print_table({1452, 11}) && print_table({1452, 23}) && print_table({1200, 23})) return 0;
  std::fputs("The last kernel disagrees with BoringSSL.\n", stderr);
  return 1;
}
