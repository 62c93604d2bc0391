#include "request/worker_services.h"

#include <malloc.h>

#include <algorithm>

#include "ingress/client.h"

namespace twostep::proxy {
namespace {

constexpr metrics::Family kLimitRefusals{"twostep_limit_refusals_total",
                                         "Connections, streams and requests refused for exceeding a limit."};

constexpr metrics::Family kBufferBytes{
    "twostep_buffer_bytes", "Memory that holds bytes on their way through.", metrics::Type::kGauge};

constexpr size_t kMostQueuedReads = 256;
constexpr Duration kMemoryInterval = std::chrono::seconds(1);
constexpr size_t kDeparturesWorthTrimming = 500;

std::mt19937_64 seeded_generator() {
  std::random_device entropy;
  std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
  return std::mt19937_64(seed);
}

}  // namespace

WorkerServices::WorkerServices(net::Loop& loop, metrics::Registry& registry)
    : loop_(loop),
      registry_(registry),
      disk_(1, kMostQueuedReads),
      random_(seeded_generator()),
      memory_timer_(loop, [this] { tend_memory(); }) {
  tend_memory();
  for (const char* limit : {"connections", "handshakes", "header_bytes", "header_count", "http2_frames",
                            "http2_resets", "max_body", "streams"}) {
    registry_.value(kLimitRefusals, {{"limit", limit}});
  }
}

WorkerServices::~WorkerServices() = default;

Client& WorkerServices::add(std::unique_ptr<Client> client) {
  if (!memory_timer_.running()) memory_timer_.start(kMemoryInterval);
  most_clients_ = std::max(most_clients_, clients_.size() + 1);
  return clients_.add(std::move(client));
}

void WorkerServices::tend_memory() {
  registry_.value(kBufferBytes).set(static_cast<int64_t>(Buffer::borrowed_bytes()));
  // By itself, malloc returns only the top of its heap to the system.
  if (most_clients_ >= 2 * clients_.size() + kDeparturesWorthTrimming) {
    most_clients_ = clients_.size();
    malloc_trim(0);
  }
  if (!clients_.empty()) memory_timer_.start(kMemoryInterval);
}

void WorkerServices::remove(Client& client) {
  loop_.retire(clients_.remove(client));
  announce_if_empty();
}

void WorkerServices::when_empty(std::function<void()> on_empty) {
  on_empty_ = std::move(on_empty);
  announce_if_empty();
}

void WorkerServices::announce_if_empty() {
  if (on_empty_ && clients_.empty()) loop_.mailbox()->post(std::exchange(on_empty_, nullptr));
}

std::string WorkerServices::next_request_id() {
  std::string id(32, '0');
  uint64_t bits = 0;
  for (size_t i = 0; i < id.size(); ++i, bits >>= 4) {
    if (i % 16 == 0) bits = random_();
    id[i] = "0123456789abcdef"[bits & 15];
  }
  return id;
}

void WorkerServices::count_refusal(std::string_view limit) {
  registry_.value(kLimitRefusals, {{"limit", limit}}).add();
}

}  // namespace twostep::proxy
