#include "request/worker_services.h"

#include <array>

namespace twostep::request {
namespace {

constexpr size_t kMostQueuedReads = 256;

// A body has one at a time.
constexpr size_t kMostQueuedTransfers = 65'536;

constexpr metrics::Family kDiskBytes{"twostep_buffer_disk_bytes", "What the files of buffer_request hold.",
                                     metrics::Type::kGauge};

std::mt19937_64 seeded_generator() {
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  return std::mt19937_64(seed);
}

}  // namespace

WorkerServices::WorkerServices(net::Loop& loop, metrics::Registry& registry, overload::Arbiter& arbiter)
    : warden_(loop, registry, arbiter),
      reporter_{warden_, registry},
      disk_(1, kMostQueuedReads),
      spooler_(1, kMostQueuedTransfers),
      spooled_bytes_(registry.value(kDiskBytes)),
      encoders_(registry),
      random_(seeded_generator()) {}

std::string WorkerServices::next_request_id() {
  std::array<char, 32> digits{};
  for (char* half : {digits.data(), digits.data() + 16}) {
    uint64_t bits = random_();
#pragma GCC unroll 16
    for (size_t i = 0; i < 16; ++i, bits >>= 4) half[i] = "0123456789abcdef"[bits & 15];
  }
  return {digits.data(), digits.size()};
}

}  // namespace twostep::request
