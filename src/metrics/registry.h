#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace twostep::metrics {

enum class Type : uint8_t { kCounter, kGauge, kHistogram };

/// What the series of one name share. Declare it `constexpr` beside the code that counts.
struct Family {
  std::string_view name;
  std::string_view help;
  Type type = Type::kCounter;
  /// Values are counted as integers and multiplied by this when shown: 1e-9 for nanoseconds.
  double unit = 1;
  /// The upper bounds of a histogram's buckets, in counted units.
  std::span<const int64_t> bounds = {};
};

/// The value comes from the configuration or from a fixed set, never from a client.
struct Label {
  std::string_view name;
  std::string_view value;
};
using Labels = std::initializer_list<Label>;

/// A counter or gauge. One thread writes and any may read, so no locked instruction is needed.
class Value {
 public:
  void add(int64_t amount = 1) { set(get() + amount); }
  void set(int64_t value) { value_.store(value, std::memory_order_relaxed); }
  int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_ = 0;
};

/// Counts observations by bucket. One thread writes and any may read.
class Histogram {
 public:
  explicit Histogram(std::span<const int64_t> bounds) : bounds_(bounds), buckets_(bounds.size() + 1) {}

  void observe(int64_t value, int64_t times = 1) {
    size_t bucket = 0;
    while (bucket < bounds_.size() && value > bounds_[bucket]) ++bucket;
    buckets_[bucket].add(times);
    sum_.add(value * times);
  }

 private:
  friend class Registry;

  std::span<const int64_t> bounds_;
  std::vector<Value> buckets_;
  Value sum_;
};

/// The labels of a series, sorted by name.
using LabelSet = std::vector<std::pair<std::string, std::string>>;

/// One series at one moment, in counted units.
struct Sample {
  /// For a histogram, the sum of its observations.
  int64_t value = 0;
  /// A histogram's count in each bucket alone; the last has no upper bound.
  std::vector<int64_t> buckets;
};

struct FamilySamples {
  Family family;
  std::map<LabelSet, Sample> series;
};

/// The sum of some registries, by family name.
using Scrape = std::map<std::string_view, FamilySamples>;

/// The series that one thread writes. A scrape adds up every thread's registry.
/// Looking a series up takes a lock and creates it if need be; keep the reference, which lasts as long
/// as the registry. State that can go away, such as a certificate's expiry, belongs in a registry
/// that is made for one scrape.
class Registry {
 public:
  Value& value(const Family& family, Labels labels = {});
  Histogram& histogram(const Family& family, Labels labels = {});

  /// Adds the present values to `scrape`. Any thread may call it.
  void add_to(Scrape& scrape) const;

 private:
  struct FamilySeries {
    Family family;
    std::map<LabelSet, Value> values;
    std::map<LabelSet, Histogram> histograms;
  };

  FamilySeries& series_of(const Family& family);

  mutable std::mutex mutex_;
  std::map<std::string_view, FamilySeries> families_;
};

}  // namespace twostep::metrics
