#pragma once

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <random>
#include <string>

#include <brotli/decode.h>

#include "base/bytes.h"
#include "compression/coding.h"

namespace twostep::compression {

/// Runs of words, and of noise that does not compress.
inline std::string mixed_body(size_t size, std::mt19937& random) {
  std::string body;
  while (body.size() < size) {
    const bool noise = random() % 4 == 0;
    for (size_t left = random() % 2000; left != 0; --left)
      body += noise ? std::string(1, static_cast<char>(random())) : "word" + std::to_string(random() % 50);
  }
  body.resize(size);
  return body;
}

struct Decoded {
  std::string text;
  bool ended = false;  // The input was one whole body, with nothing after it.
};

/// As much as a client could make of `input`.
inline Decoded decode(Coding coding, std::string_view input) {
  constexpr size_t kMostOutput = 1 << 20;
  const Bytes in = as_bytes(input);
  Decoded decoded{std::string(kMostOutput, '\0')};
  auto* out = reinterpret_cast<uint8_t*>(decoded.text.data());
  size_t size = 0;
  if (coding == Coding::kGzip) {
    z_stream stream{.next_in = in.data(),
                    .avail_in = static_cast<uInt>(in.size()),
                    .next_out = out,
                    .avail_out = kMostOutput};
    inflateInit2(&stream, MAX_WBITS + 16);
    decoded.ended = inflate(&stream, Z_SYNC_FLUSH) == Z_STREAM_END && stream.avail_in == 0;
    size = stream.total_out;
    inflateEnd(&stream);
  } else if (coding == Coding::kBrotli) {
    BrotliDecoderState* state = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
    const uint8_t* next_in = in.data();
    size_t left_in = in.size();
    size_t left_out = kMostOutput;
    const auto result = BrotliDecoderDecompressStream(state, &left_in, &next_in, &left_out, &out, nullptr);
    decoded.ended = result == BROTLI_DECODER_RESULT_SUCCESS && left_in == 0;
    size = kMostOutput - left_out;
    BrotliDecoderDestroyInstance(state);
  } else {
    ZSTD_DCtx* state = ZSTD_createDCtx();
    ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, 23);  // RFC 9659 §3
    ZSTD_inBuffer source{in.data(), in.size(), 0};
    ZSTD_outBuffer target{out, kMostOutput, 0};
    decoded.ended = ZSTD_decompressStream(state, &target, &source) == 0 && source.pos == in.size();
    size = target.pos;
    ZSTD_freeDCtx(state);
  }
  decoded.text.resize(size);
  return decoded;
}

}  // namespace twostep::compression
