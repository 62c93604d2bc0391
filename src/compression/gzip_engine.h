#pragma once

#include <memory>

#include "compression/engine.h"

struct z_stream_s;

namespace twostep::compression {

/// Writes gzip (RFC 1952) with two libraries. libdeflate is twice as fast as zlib, but remembers nothing from
/// one slice to the next. So it gets whole bodies and long slices, and zlib gets the short slices.
class GzipEngine final : public Engine {
 public:
  explicit GzipEngine(int level);
  ~GzipEngine() override;

  void encode(Bytes slice, Sequel sequel, Buffer& out) override;

 private:
  void deflate_with_history(Bytes slice, Sequel sequel, Buffer& out);

  const int level_;
  std::unique_ptr<z_stream_s> zlib_;  // Made when it is first needed.
  bool zlib_had_last_slice_ = false;  // Otherwise its history is not what the client has just decoded.
  bool zlib_holds_input_ = false;
  bool begun_ = false;
  uint32_t checksum_ = 0;
  uint32_t size_ = 0;  // Modulo 2^32.
};

}  // namespace twostep::compression
