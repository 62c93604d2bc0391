#include "request/steps/compressing_filter.h"

#include "compression/entity_tag.h"
#include "compression/heads.h"
#include "net/stream.h"
#include "request/context.h"

namespace twostep::request {
namespace {

// A body that is compressed in one piece costs far less, and a backend seldom sends it in one.
constexpr Duration kLongestGathering = std::chrono::milliseconds(10);

// The source is stopped at half of this, which is the longest slice.
constexpr size_t kMostWaitingInput = 256 << 10;

// Compression is a luxury, so encoders get only a part of the memory budget.
constexpr size_t kBudgetsPerEncoderShare = 4;

}  // namespace

CompressingFilter::CompressingFilter(const config::Compression& settings, Context& context,
                                     http::ResponseSink& next)
    : ResponseFilter(next),
      settings_(settings),
      context_(context),
      coding_(compression::coding_for(context.request, settings.encodings)),
      cached_tags_(context.request.headers.join("if-none-match")),
      memory_(sizeof(*this) + cached_tags_.size()) {}

void CompressingFilter::write_head(http::Response& response) {
  if (!compression::is_negotiable(response, settings_.types, settings_.min_size))
    return next().write_head(response);
  compression::vary_by_encoding(response.headers);
  if (!coding_ || response.status == 206) return next().write_head(response);
  if (!response.has_body) {
    if (response.status == 304 ? is_revalidated(response) : context_.request.is_head())
      compression::describe_compressed(response, *coding_);
    return next().write_head(response);
  }
  head_ = response;
  state_ = State::kHoldingHead;
  schedule();
}

/// Whether the copy that a 304 confirms is a compressed one.
bool CompressingFilter::is_revalidated(const http::Response& response) const {
  const auto tag = compression::mark_tag(response.headers.find("etag").value_or(""), *coding_);
  return tag && cached_tags_.find(*tag) != std::string::npos;
}

void CompressingFilter::write_body(Bytes data) {
  if (state_ == State::kPassing) return next().write_body(data);
  input_.append(data);
  schedule();
}

void CompressingFilter::write_end(http::Headers& trailers) {
  if (state_ == State::kPassing) return next().write_end(trailers);
  trailers_ = trailers;
  schedule();
}

size_t CompressingFilter::response_room() const {
  const size_t room = next().response_room();
  if (state_ == State::kPassing || room == 0) return room;
  if (state_ != State::kStreaming && is_worth_gathering()) return net::Stream::kLargestRead;
  return input_.size() < kMostWaitingInput / 2 ? kMostWaitingInput - input_.size() : 0;
}

size_t CompressingFilter::held_bytes() const {
  return memory_.bytes() + head_.headers.held_bytes() + input_.capacity() +
         (trailers_ ? trailers_->held_bytes() : 0) + (encoder_ ? encoder_->held_bytes() : 0);
}

void CompressingFilter::before_cut() {
  if (state_ == State::kStreaming) {
    if (has_work()) advance();
  } else if (state_ != State::kPassing) {
    pass_uncompressed();
  }
}

void CompressingFilter::stop() {
  state_ = State::kPassing;
  head_.headers = {};
  input_.clear();
  trailers_.reset();
  encoder_.reset();
  if (gathering_timer_) gathering_timer_->stop();
}

bool CompressingFilter::is_worth_gathering() const {
  return head_.content_length && *head_.content_length <= compression::largest_whole(method());
}

bool CompressingFilter::has_memory() const {
  WorkerServices& services = context_.services();
  if (services.loop().short_of_memory()) return false;
  if (trailers_ && input_.size() <= compression::largest_whole(method())) return true;  // It keeps none.
  const config::Config& config = context_.frontend->config();
  const size_t share = config.limits.memory / kBudgetsPerEncoderShare / config.workers;
  return services.encoders().reserved_bytes() + compression::state_bytes(method()) <= share;
}

bool CompressingFilter::has_work() const {
  switch (state_) {
    case State::kPassing: return false;
    case State::kHoldingHead: return true;
    case State::kGathering: return trailers_ || !gathering_timer_->running();
    case State::kStreaming: break;
  }
  return (trailers_ || !input_.empty()) && next().response_room() != 0;
}

void CompressingFilter::schedule() {
  if (has_work()) context_.services().loop().defer_costly(*this);
}

void CompressingFilter::run_deferred() {
  if (!has_work()) return;
  if (state_ == State::kHoldingHead && !trailers_ && is_worth_gathering()) {
    state_ = State::kGathering;
    gathering_timer_.emplace(context_.services().loop(), [this] { schedule(); });
    return gathering_timer_->start(kLongestGathering);
  }
  state_ == State::kStreaming ? advance() : begin();
  schedule();
  report_progress();
}

void CompressingFilter::begin() {
  if (trailers_ && (input_.empty() || input_.size() < settings_.min_size)) return pass_uncompressed();
  if (!has_memory()) {
    context_.services().encoders().count_skipped();
    return pass_uncompressed();
  }
  state_ = State::kStreaming;
  encoder_.emplace(method(), context_.services().encoders());
  Buffer output;
  if (!input_.empty()) encoder_->encode_slice(input_, trailers_.has_value(), output);
  compression::describe_compressed(head_, *coding_);
  // In HTTP/1.1 only chunks can carry trailers.
  if (input_.empty() && trailers_ && trailers_->empty()) head_.content_length = output.size();
  next().write_head(head_);
  head_.headers = {};
  send(output);
}

void CompressingFilter::advance() {
  Buffer output;
  encoder_->encode_slice(input_, trailers_.has_value(), output);
  send(output);
}

/// Passes on what a slice became, and the end if that was the last.
void CompressingFilter::send(const Buffer& output) {
  if (!output.empty()) next().write_body(output.bytes());
  if (!trailers_ || !input_.empty()) return;
  trailers_->remove_if(compression::is_digest);
  next().write_end(*trailers_);
  stop();
}

void CompressingFilter::pass_uncompressed() {
  next().write_head(head_);
  if (!input_.empty()) next().write_body(input_.bytes());
  if (trailers_) next().write_end(*trailers_);
  stop();
}

}  // namespace twostep::request
