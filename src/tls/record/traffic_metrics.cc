#include "tls/record/traffic_metrics.h"

namespace twostep::tls {
namespace {

using metrics::Type;

constexpr int64_t kSizeBounds[] = {64, 256, 1024, 1460, 4229, 8192, 16384};

constexpr metrics::Family kConnections{"twostep_connections", "Open TLS connections.", Type::kGauge};
constexpr metrics::Family kBytes{"twostep_plaintext_bytes_total", "Application data, before encryption."};
constexpr metrics::Family kRecords{"twostep_records_total", "TLS records that carried application data."};
constexpr metrics::Family kSizes{"twostep_record_size_bytes", "Application data in each record sent.",
                                 Type::kHistogram, 1, kSizeBounds};
constexpr metrics::Family kSeconds{"twostep_crypto_seconds_total",
                                   "Time spent sealing and opening records, estimated from a sample.",
                                   Type::kCounter, 1e-9};
constexpr metrics::Family kSpentKeys{"twostep_spent_keys_total",
                                     "Sending keys that reached their limit of records."};
constexpr metrics::Family kRecordFailures{"twostep_record_failures_total",
                                          "Connections that a TLS error ended after the handshake."};
constexpr metrics::Family kEngines{"twostep_engine_connections_total",
                                   "TLS connections by the record engine that carried them."};

/// What a client without AES instructions spends on a byte of AES-GCM, less what it spends on one of
/// ChaCha20-Poly1305. tests/bench/proxies/leanings.py measures it.
constexpr double kSecondsSavedPerByte = 2.9e-9;

/// It counts bytes, which its unit turns into seconds.
constexpr metrics::Family kSavings{
    "twostep_client_seconds_saved_total",
    "An estimate of the decryption time that ChaCha20 saved the clients that lean to it.", Type::kCounter,
    kSecondsSavedPerByte};

/// Reading the clock twice costs as much as sealing a small record, so only one record in this many is
/// timed. A prime keeps the sample from falling into step with the sizes of writes.
constexpr int64_t kSamplePeriod = 31;

}  // namespace

CipherTraffic::Flow::Flow(metrics::Registry& registry, metrics::Labels labels)
    : bytes(registry.value(kBytes, labels)),
      records(registry.value(kRecords, labels)),
      nanoseconds(registry.value(kSeconds, labels)) {}

CipherTraffic::CipherTraffic(metrics::Registry& registry, std::string_view listener, std::string_view cipher,
                             metrics::Value* savings)
    : connections(registry.value(kConnections, {{"listener", listener}, {"cipher", cipher}})),
      spent_keys(registry.value(kSpentKeys, {{"listener", listener}, {"cipher", cipher}})),
      failures(registry.value(kRecordFailures, {{"listener", listener}, {"cipher", cipher}})),
      flows_{Flow(registry, {{"listener", listener}, {"cipher", cipher}, {"direction", "in"}}),
             Flow(registry, {{"listener", listener}, {"cipher", cipher}, {"direction", "out"}})},
      sent_sizes_(registry.histogram(kSizes, {{"listener", listener}, {"cipher", cipher}})),
      savings_(savings) {}

RecordTimer::RecordTimer(CipherTraffic* traffic, Direction direction, size_t records)
    : traffic_(traffic), direction_(direction) {
  if (traffic == nullptr) return;
  const int64_t before = traffic->flows_[static_cast<size_t>(direction)].records.get();
  const int64_t until_sample = (kSamplePeriod - before % kSamplePeriod) % kSamplePeriod;
  if (until_sample < static_cast<int64_t>(records)) start_ = Clock::now();
}

void RecordTimer::count(std::span<const Content> run) const {
  if (traffic_ == nullptr) return;
  CipherTraffic::Flow& flow = traffic_->flows_[static_cast<size_t>(direction_)];
  if (start_) {
    // The very first sample stands for itself, and each later one for a whole period.
    const int64_t elapsed = std::chrono::nanoseconds(Clock::now() - *start_).count();
    flow.nanoseconds.add(flow.records.get() == 0 ? elapsed : elapsed * kSamplePeriod / std::ssize(run));
  }
  flow.records.add(std::ssize(run));
  for (const Content& content : run) {
    flow.bytes.add(std::ssize(content));
    if (direction_ == Direction::kIn) continue;
    traffic_->sent_sizes_.observe(std::ssize(content));
    if (traffic_->savings_ != nullptr) traffic_->savings_->add(std::ssize(content));
  }
}

TrafficMetrics::TrafficMetrics(metrics::Registry& registry, std::string_view listener)
    : ciphers_{CipherTraffic(registry, listener, crypto::name(crypto::kCiphers[0])),
               CipherTraffic(registry, listener, crypto::name(crypto::kCiphers[1])),
               CipherTraffic(registry, listener, crypto::name(crypto::kCiphers[2])),
               CipherTraffic(registry, listener, "aes-cbc")},
      wanted_chacha_(registry, listener, crypto::name(crypto::Cipher::kChaCha20Poly1305),
                     &registry.value(kSavings, {{"listener", listener}})),
      engines_{&registry.value(kEngines, {{"listener", listener}, {"engine", "native"}}),
               &registry.value(kEngines, {{"listener", listener}, {"engine", "boringssl"}})} {}

}  // namespace twostep::tls
