#include "tls/server/listener_metrics.h"

#include <algorithm>
#include <chrono>

#include "tls/record/takeover.h"

namespace twostep::tls {
namespace {

constexpr int64_t kMicroseconds[] = {500,     1'000,   2'500,   5'000,     10'000,    25'000,    50'000,
                                     100'000, 250'000, 500'000, 1'000'000, 2'500'000, 10'000'000};

constexpr metrics::Family kHandshakes = {"twostep_handshakes_total", "Completed handshakes with clients."};
constexpr metrics::Family kKeyExchanges = {"twostep_key_exchanges_total",
                                           "Completed handshakes, by their key exchange."};
constexpr metrics::Family kChoices = {
    "twostep_cipher_choices_total",
    "Hellos that were given a cipher, by the client's leaning and the reason."};
constexpr metrics::Family kFailures = {"twostep_handshake_failures_total",
                                       "Handshakes with clients that failed."};
constexpr metrics::Family kEchHellos = {"twostep_ech_hellos_total",
                                        "Hellos with the Encrypted Client Hello extension."};
constexpr metrics::Family kDurations = {"twostep_handshake_seconds",
                                        "Time to complete a handshake, round trips included.",
                                        metrics::Type::kHistogram, 1e-6, kMicroseconds};

template <typename Enum>
constexpr size_t at(Enum value) {
  return static_cast<size_t>(value);
}

}  // namespace

ListenerMetrics::ListenerMetrics(metrics::Registry& registry, std::string_view listener)
    : registry_(registry),
      listener_(listener),
      traffic_(std::make_unique<TrafficMetrics>(registry, listener)) {
  // A series that starts at zero shows its first failure as an increase.
  for (size_t index = 0; index < kFailureCount; ++index) {
    failures_[index] =
        &registry.value(kFailures, {{"listener", listener}, {"reason", name(static_cast<Failure>(index))}});
  }
}

ListenerMetrics::~ListenerMetrics() = default;

void ListenerMetrics::count_ech(EchOutcome outcome) {
  if (at(outcome) >= kCountedEchOutcomes) return;
  // All begin together, so that the first rejection shows as an increase.
  if (ech_hellos_[0] == nullptr) {
    for (size_t index = 0; index < kCountedEchOutcomes; ++index) {
      ech_hellos_[index] = &registry_.value(
          kEchHellos, {{"listener", listener_}, {"result", name(static_cast<EchOutcome>(index))}});
    }
  }
  ech_hellos_[at(outcome)]->add();
}

void ListenerMetrics::count_choice(const Choice& choice) {
  const Bulk bulk = choice.suite->bulk;
  metrics::Value*& count = choices_[at(bulk)][at(choice.leaning)][at(choice.reason)];
  if (count == nullptr) {
    count = &registry_.value(kChoices, {{"listener", listener_},
                                        {"cipher", name(bulk)},
                                        {"leaning", name(choice.leaning)},
                                        {"reason", name(choice.reason)}});
  }
  count->add();
}

void ListenerMetrics::count_success(const Session& session, Duration elapsed) {
  const Suite& suite = *session.choice.suite;
  metrics::Value*& count = handshakes_[suite.index()][session.resumed ? 1 : 0];
  if (count == nullptr) {
    count = &registry_.value(kHandshakes, {{"listener", listener_},
                                           {"version", name(suite.version())},
                                           {"suite", suite.name},
                                           {"cipher", name(suite.bulk)},
                                           {"resumed", session.resumed ? "true" : "false"}});
  }
  count->add();

  metrics::Value*& exchanges = key_exchanges_[session.key_exchange];
  if (exchanges == nullptr) {
    exchanges = &registry_.value(
        kKeyExchanges, {{"listener", listener_},
                        {"key_exchange", session.key_exchange ? name(*session.key_exchange) : "none"}});
  }
  exchanges->add();

  metrics::Histogram*& durations = durations_[at(suite.bulk)];
  if (durations == nullptr)
    durations = &registry_.histogram(kDurations, {{"listener", listener_}, {"cipher", name(suite.bulk)}});
  // The calendar clock can step back.
  durations->observe(
      std::max<int64_t>(std::chrono::duration_cast<std::chrono::microseconds>(elapsed).count(), 0));
}

void ListenerMetrics::count_failure(Failure failure) { failures_[at(failure)]->add(); }

}  // namespace twostep::tls
