#include "overload/memory_meter.h"

#include <malloc.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/memory_tally.h"

namespace twostep::overload {
namespace {

constexpr metrics::Family kBufferBytes{
    "twostep_buffer_bytes", "Memory that holds bytes on their way through.", metrics::Type::kGauge};
constexpr metrics::Family kMemoryUsed{"twostep_memory_used_bytes",
                                      "Buffers, and an estimate for connections, handshakes and requests.",
                                      metrics::Type::kGauge};

constexpr Duration kTendInterval = std::chrono::seconds(1);
constexpr size_t kWorthTrimming = 1 << 20;

// A worker writes the shared count only once it is out by this share of the limit, so most reads do not.
constexpr size_t kDriftsPerLimit = 512;

}  // namespace

MemoryMeter::MemoryMeter(net::Loop& loop, metrics::Registry& registry, Arbiter& arbiter)
    : loop_(loop),
      arbiter_(arbiter),
      quota_(arbiter.quota(Resource::kMemory)),
      sockets_(arbiter.quota(Resource::kSocketMemory)),
      buffer_bytes_(registry.value(kBufferBytes)),
      used_bytes_(registry.value(kMemoryUsed)),
      timer_(loop, [this] { tend(); }) {
  loop_.set_memory_gauge(this);
  timer_.start(kTendInterval);
}

MemoryMeter::~MemoryMeter() { loop_.set_memory_gauge(nullptr); }

void MemoryMeter::publish() {
  const size_t held = memory_tally.total();
  quota_.replace(std::exchange(published_, held), held);
  arbiter_.buffered_bytes().replace(std::exchange(published_buffers_, memory_tally.buffers),
                                    memory_tally.buffers);
  if (quota_.overdrawn()) arbiter_.relieve({Resource::kMemory});
}

net::MemoryPressure MemoryMeter::pressure() {
  const size_t held = memory_tally.total();
  const size_t limit = quota_.limit();
  peak_ = std::max(peak_, held);
  if (std::max(held, published_) - std::min(held, published_) > limit / kDriftsPerLimit) publish();
  // Short means that what smaller reads would shrink could not double. It ends an eighth lower, because each
  // change is announced to HTTP/2 peers.
  const auto fits = [this](size_t bytes, size_t most) { return bytes <= most - (short_ ? most / 8 : 0); };
  short_ = !fits(quota_.get() + arbiter_.buffered_bytes().get(), limit) ||
           !fits(2 * sockets_.get(), sockets_.limit());
  if (!short_) return net::MemoryPressure::kNone;
  return quota_.exhausted() ? net::MemoryPressure::kExhausted : net::MemoryPressure::kShort;
}

void MemoryMeter::count_socket_bytes(size_t before, size_t after) {
  sockets_.replace(before, after);
  if (sockets_.overdrawn()) arbiter_.relieve({Resource::kSocketMemory});
}

void MemoryMeter::tend() {
  settle();
  buffer_bytes_.set(static_cast<int64_t>(published_buffers_));
  used_bytes_.set(static_cast<int64_t>(published_));
  timer_.start(kTendInterval);
}

/// By itself, malloc returns only the top of a heap, and lends no worker what another has freed.
void MemoryMeter::settle() {
  publish();
  peak_ = std::max(peak_, published_);
  const size_t much = quota_.limit() / 8;
  const bool has_shrunk = peak_ - published_ >= std::max(kWorthTrimming, std::min(peak_ / 2, much));
  // At the limit, blocks of one size make way for another's, and leave holes though the total stays.
  const bool has_holes = short_ && memory_tally.freed - freed_before_ >= std::max(kWorthTrimming, much);
  if (!has_shrunk && !has_holes) return;
  peak_ = published_;
  freed_before_ = memory_tally.freed;
  Buffer::free_spare_blocks();
  malloc_trim(0);
}

}  // namespace twostep::overload
