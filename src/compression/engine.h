#pragma once

#include <memory>
#include <new>

#include "base/buffer.h"
#include "compression/coding.h"

namespace twostep::compression {

/// What follows a slice of a body.
enum class Sequel : uint8_t {
  kMore,   // Another slice, which is already here.
  kPause,  // Nothing for now, so the output must decode to all that has gone in.
  kEnd,
};

/// The state for compressing bodies, one after another.
class Engine {
 public:
  /// Like `new`, this and `encode` throw if the system has no memory left.
  static std::unique_ptr<Engine> make(Method method);

  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// After `kEnd`, the next slice begins another body.
  virtual void encode(Bytes slice, Sequel sequel, Buffer& out) = 0;

 protected:
  /// The room to offer a library that writes its output in pieces.
  static constexpr size_t kOutputStep = 16 << 10;
};

/// With valid settings, the libraries fail only for lack of memory.
inline void require_memory(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

/// The largest slice of a longer body, and the largest body that is one slice. They bound the time of a call.
size_t largest_slice(Method method);
size_t largest_whole(Method method);

/// The most memory that an engine takes.
size_t state_bytes(Method method);

}  // namespace twostep::compression
