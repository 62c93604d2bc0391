#include "compression/encoder.h"

#include <algorithm>

namespace twostep::compression {
namespace {

constexpr size_t kMostSpares = 4;

constexpr metrics::Family kInputBytes{"twostep_compression_input_bytes_total",
                                      "Bytes of response bodies before compression."};
constexpr metrics::Family kOutputBytes{"twostep_compression_output_bytes_total",
                                       "Bytes of response bodies after compression."};
constexpr metrics::Family kSkipped{"twostep_compression_skipped_total",
                                   "Responses that went uncompressed for lack of memory."};

}  // namespace

void EncoderPool::count_skipped() { registry_.value(kSkipped).add(); }

std::unique_ptr<Engine> EncoderPool::take(Method method) {
  const auto spare = std::ranges::find(spares_, method, &Spare::method);
  if (spare == spares_.end()) return Engine::make(method);
  std::unique_ptr<Engine> engine = std::move(spare->engine);
  spares_.erase(spare);
  return engine;
}

void EncoderPool::give(Method method, std::unique_ptr<Engine> engine) {
  if (method.coding == Coding::kBrotli) return;  // It keeps nothing between bodies.
  if (spares_.size() == kMostSpares) spares_.erase(spares_.begin());
  spares_.push_back({method, std::move(engine)});
}

void EncoderPool::count(Coding coding, size_t in, size_t out) {
  Traffic& traffic = traffic_[index(coding)];
  if (traffic.in == nullptr) {
    traffic = {&registry_.value(kInputBytes, {{"encoding", name(coding)}}),
               &registry_.value(kOutputBytes, {{"encoding", name(coding)}})};
  }
  traffic.in->add(static_cast<int64_t>(in));
  traffic.out->add(static_cast<int64_t>(out));
}

Encoder::Encoder(Method method, EncoderPool& pool)
    : pool_(pool), method_(method), memory_(state_bytes(method)) {
  pool_.reserved_bytes_ += memory_.bytes();
}

Encoder::~Encoder() { pool_.reserved_bytes_ -= memory_.bytes(); }

void Encoder::encode_slice(Buffer& input, bool complete, Buffer& out) {
  const bool whole = !engine_ && complete && input.size() <= largest_whole(method_);
  const size_t size = whole ? input.size() : std::min(input.size(), largest_slice(method_));
  if (!engine_) engine_ = pool_.take(method_);
  const Sequel last = complete ? Sequel::kEnd : Sequel::kPause;
  const Sequel sequel = size < input.size() ? Sequel::kMore : last;
  const size_t out_before = out.size();
  engine_->encode(input.bytes().first(size), sequel, out);
  input.consume(size);
  pool_.count(method_.coding, size, out.size() - out_before);
  // Only an engine that has ended its body goes back, so that nothing of one response can reach another.
  if (sequel == Sequel::kEnd) pool_.give(method_, std::move(engine_));
}

}  // namespace twostep::compression
