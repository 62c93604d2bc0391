#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/memory_tally.h"
#include "compression/engine.h"
#include "metrics/registry.h"

namespace twostep::compression {

/// What one worker's encoders share: idle engines, which cost more to make than a short body costs to
/// compress, and the counts.
class EncoderPool {
 public:
  explicit EncoderPool(metrics::Registry& registry) : registry_(registry) {}

  /// The memory that is set aside for the encoders that exist.
  size_t reserved_bytes() const { return reserved_bytes_; }

  /// Counts a response that goes uncompressed for lack of memory.
  void count_skipped();

 private:
  friend class Encoder;

  struct Spare {
    Method method;
    std::unique_ptr<Engine> engine;
  };

  struct Traffic {
    metrics::Value* in = nullptr;
    metrics::Value* out = nullptr;
  };

  std::unique_ptr<Engine> take(Method method);
  void give(Method method, std::unique_ptr<Engine> engine);
  void count(Coding coding, size_t in, size_t out);

  metrics::Registry& registry_;
  std::vector<Spare> spares_;  // The last to be used comes last.
  std::array<Traffic, kCodings.size()> traffic_;
  size_t reserved_bytes_ = 0;
};

/// Compresses one body, a slice at a time. All the memory that it may come to need is in the thread's tally
/// from the start.
class Encoder {
 public:
  Encoder(Method method, EncoderPool& pool);
  ~Encoder();
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  /// Moves one slice from the front of `input` to `out`. `complete` says that no more will be added to the
  /// input. Whenever that is left empty, the output so far decodes to all of it; if it is also complete, the
  /// body has ended.
  void encode_slice(Buffer& input, bool complete, Buffer& out);

  size_t held_bytes() const { return memory_.bytes(); }

 private:
  EncoderPool& pool_;
  const Method method_;
  std::unique_ptr<Engine> engine_;  // Taken at the first slice.
  MemoryEstimate memory_;
};

}  // namespace twostep::compression
