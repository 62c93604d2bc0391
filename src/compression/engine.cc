#include "compression/engine.h"

#include <zstd.h>

#include <brotli/encode.h>

#include "compression/gzip_engine.h"

namespace twostep::compression {
namespace {

// For Brotli and zstd. Browsers take zstd windows of up to 8 MiB (RFC 9659 §3).
constexpr int kWindowBits = 18;
constexpr int kZstdTableBits = 16;

// From this level on, deflate searches long chains, and repetitive input is a hundred times slower than text.
constexpr int kFirstSlowGzipLevel = 7;

// Brotli and zstd flush every slice. Left to themselves, they would save up the work of several.

class BrotliEngine final : public Engine {
 public:
  explicit BrotliEngine(int level) : level_(level) {}

  void encode(Bytes slice, Sequel sequel, Buffer& out) override {
    if (!state_) begin();
    const auto operation = sequel == Sequel::kEnd ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
    const uint8_t* next_in = slice.data();
    size_t left_in = slice.size();
    do {
      const MutableBytes room = out.reserve(kOutputStep);
      uint8_t* next_out = room.data();
      size_t left_out = room.size();
      require_memory(BrotliEncoderCompressStream(state_.get(), operation, &left_in, &next_in, &left_out,
                                                 &next_out, nullptr) == BROTLI_TRUE);
      out.commit(room.size() - left_out);
    } while (left_in != 0 || BrotliEncoderHasMoreOutput(state_.get()) == BROTLI_TRUE);
    if (sequel == Sequel::kEnd) state_.reset();  // The library cannot use it again.
  }

 private:
  void begin() {
    state_.reset(BrotliEncoderCreateInstance(nullptr, nullptr, nullptr));
    require_memory(state_ != nullptr);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, level_);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, kWindowBits);
  }

  const int level_;
  std::unique_ptr<BrotliEncoderState, void (*)(BrotliEncoderState*)> state_{nullptr,
                                                                            BrotliEncoderDestroyInstance};
};

class ZstdEngine final : public Engine {
 public:
  explicit ZstdEngine(int level) : state_(ZSTD_createCCtx()) {
    require_memory(state_ != nullptr);
    ZSTD_CCtx_setParameter(state_, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(state_, ZSTD_c_windowLog, kWindowBits);
    ZSTD_CCtx_setParameter(state_, ZSTD_c_hashLog, kZstdTableBits);
    ZSTD_CCtx_setParameter(state_, ZSTD_c_chainLog, kZstdTableBits);
  }
  ~ZstdEngine() override { ZSTD_freeCCtx(state_); }

  void encode(Bytes slice, Sequel sequel, Buffer& out) override {
    ZSTD_inBuffer input{slice.data(), slice.size(), 0};
    size_t unwritten = 0;
    do {
      // With this much room, zstd writes straight into it.
      const MutableBytes room = out.reserve(ZSTD_compressBound(slice.size()));
      ZSTD_outBuffer output{room.data(), room.size(), 0};
      unwritten =
          ZSTD_compressStream2(state_, &output, &input, sequel == Sequel::kEnd ? ZSTD_e_end : ZSTD_e_flush);
      require_memory(ZSTD_isError(unwritten) == 0);
      out.commit(output.pos);
    } while (unwritten != 0);
  }

 private:
  ZSTD_CCtx* state_;
};

}  // namespace

std::unique_ptr<Engine> Engine::make(Method method) {
  const int level = method.level;
  switch (method.coding) {
    case Coding::kZstd: return std::make_unique<ZstdEngine>(level);
    case Coding::kBrotli: return std::make_unique<BrotliEngine>(level);
    case Coding::kGzip: break;
  }
  return std::make_unique<GzipEngine>(level);
}

size_t largest_slice(Method method) {
  switch (method.coding) {
    case Coding::kZstd: return 64 << 10;
    case Coding::kBrotli: return 32 << 10;
    case Coding::kGzip: break;
  }
  return method.level >= kFirstSlowGzipLevel ? 1 << 10 : 128 << 10;
}

size_t largest_whole(Method method) {
  if (method.coding != Coding::kGzip) return largest_slice(method);
  if (method.level >= kFirstSlowGzipLevel) return 16 << 10;
  return method.level <= 3 ? 256 << 10 : 128 << 10;
}

size_t state_bytes(Method method) {
  switch (method.coding) {
    case Coding::kZstd: return 2 << 20;
    case Coding::kBrotli: return method.level <= 4 ? 2 << 20 : 4 << 20;
    case Coding::kGzip: break;
  }
  return 288 << 10;
}

}  // namespace twostep::compression
