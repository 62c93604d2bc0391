#include "compression/gzip_engine.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#include <array>
#include <utility>

namespace twostep::compression {
namespace {

// Deflate, with no name, time or system.
constexpr std::array<uint8_t, 10> kGzipHeader = {0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff};

// From this size on, a slice loses little by not referring to the one before.
constexpr size_t kSelfSufficientSlice = 64 << 10;

constexpr int kRawDeflate = -MAX_WBITS;
constexpr int kZlibMemoryLevel = 8;

/// It keeps nothing between calls, so all of a thread's bodies share it.
libdeflate_compressor* compressor_for(int level) {
  using Compressor =
      std::unique_ptr<libdeflate_compressor,
                      decltype([](libdeflate_compressor* state) { libdeflate_free_compressor(state); })>;
  thread_local std::array<Compressor, highest_level(Coding::kGzip) + 1> compressors;
  Compressor& compressor = compressors.at(level);
  if (!compressor) compressor.reset(libdeflate_alloc_compressor(level));
  require_memory(compressor != nullptr);
  return compressor.get();
}

/// Positions in a deflate stream, in bits.
struct BlockSpan {
  size_t start = 0;
  size_t end = 0;
};

/// Blocks have no lengths, so only decoding finds the last. `stream` is whole, and decodes to `size` bytes.
BlockSpan find_final_block(Bytes stream, size_t size) {
  // What `data_type` holds when inflate stops between blocks.
  constexpr int kUnusedBits = 7;
  constexpr int kAfterFinalBlock = 64;

  Buffer scratch;
  const MutableBytes room = scratch.reserve(size);
  z_stream decoder{.next_in = stream.data(),
                   .avail_in = static_cast<uInt>(stream.size()),
                   .next_out = room.data(),
                   .avail_out = static_cast<uInt>(room.size())};
  require_memory(inflateInit2(&decoder, kRawDeflate) == Z_OK);
  BlockSpan block;
  do {
    require_memory(inflate(&decoder, Z_BLOCK) == Z_OK);
    block = {block.end, 8 * decoder.total_in - (decoder.data_type & kUnusedBits)};
  } while ((decoder.data_type & kAfterFinalBlock) == 0);
  inflateEnd(&decoder);
  return block;
}

/// Appends `slice` as blocks that refer to nothing before them, and that end on a byte.
void deflate_alone(int level, Bytes slice, bool last, Buffer& out) {
  constexpr size_t kBlockHeaderBits = 3;
  constexpr std::array<uint8_t, 4> kNoStoredBytes = {0, 0, 0xff, 0xff};

  libdeflate_compressor* compressor = compressor_for(level);
  const size_t bound = libdeflate_deflate_compress_bound(compressor, slice.size());
  const MutableBytes room = out.reserve(bound + 1);
  const size_t size = libdeflate_deflate_compress(compressor, slice.data(), slice.size(), room.data(), bound);
  if (last) return out.commit(size);

  // libdeflate always ends its stream. Clear BFINAL, and reach the next byte by an empty stored block, whose
  // header is all zeros (RFC 1951 §3.2.3 and §3.2.4).
  const BlockSpan block = find_final_block(room.first(size), slice.size());
  room[block.start / 8] &= static_cast<uint8_t>(~(1U << block.start % 8));
  room[size] = 0;
  room[block.end / 8] &= static_cast<uint8_t>((1U << block.end % 8) - 1);
  out.commit((block.end + kBlockHeaderBits + 7) / 8);
  out.append(kNoStoredBytes);
}

void append_little_endian(uint32_t number, Buffer& out) {
  std::array<uint8_t, 4> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<uint8_t>(number >> 8 * i);
  out.append(bytes);
}

}  // namespace

GzipEngine::GzipEngine(int level) : level_(level) {}

GzipEngine::~GzipEngine() {
  if (zlib_) deflateEnd(zlib_.get());
}

void GzipEngine::encode(Bytes slice, Sequel sequel, Buffer& out) {
  const bool first = !std::exchange(begun_, true);
  const bool last = sequel == Sequel::kEnd;
  if (first) out.append(kGzipHeader);
  if (!slice.empty()) checksum_ = libdeflate_crc32(checksum_, slice.data(), slice.size());
  size_ += static_cast<uint32_t>(slice.size());

  if (slice.size() >= kSelfSufficientSlice || (first && last && !slice.empty())) {
    if (zlib_holds_input_) deflate_with_history({}, Sequel::kPause, out);
    deflate_alone(level_, slice, last, out);
    zlib_had_last_slice_ = false;
  } else {
    deflate_with_history(slice, sequel, out);
  }

  if (!last) return;
  append_little_endian(std::exchange(checksum_, 0), out);
  append_little_endian(std::exchange(size_, 0), out);
  begun_ = zlib_had_last_slice_ = false;
}

void GzipEngine::deflate_with_history(Bytes slice, Sequel sequel, Buffer& out) {
  if (!zlib_) {
    zlib_ = std::make_unique<z_stream>();
    require_memory(deflateInit2(zlib_.get(), level_, Z_DEFLATED, kRawDeflate, kZlibMemoryLevel,
                                Z_DEFAULT_STRATEGY) == Z_OK);
  } else if (!zlib_had_last_slice_) {
    deflateReset(zlib_.get());
  }
  zlib_had_last_slice_ = true;
  zlib_holds_input_ = sequel == Sequel::kMore;
  const int flush = sequel == Sequel::kEnd ? Z_FINISH : zlib_holds_input_ ? Z_NO_FLUSH : Z_SYNC_FLUSH;
  zlib_->next_in = slice.data();
  zlib_->avail_in = static_cast<uInt>(slice.size());
  do {
    const MutableBytes room = out.reserve(kOutputStep);
    zlib_->next_out = room.data();
    zlib_->avail_out = static_cast<uInt>(room.size());
    deflate(zlib_.get(), flush);
    out.commit(room.size() - zlib_->avail_out);
  } while (zlib_->avail_out == 0);
}

}  // namespace twostep::compression
