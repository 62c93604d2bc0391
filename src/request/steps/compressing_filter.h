#pragma once

#include <optional>
#include <string>

#include "compression/encoder.h"
#include "config/compression.h"
#include "net/timer.h"
#include "request/step.h"

namespace twostep::request {

/// Compresses one response, if it suits. The work is done a slice at a time, among the loop's costly work.
/// The head waits for the first slice, so that a short body leaves with it and has a length.
class CompressingFilter final : public ResponseFilter, net::Deferred {
 public:
  CompressingFilter(const config::Compression& settings, Context& context, http::ResponseSink& next);

  void write_head(http::Response& response) override;
  void write_body(Bytes data) override;
  void write_end(http::Headers& trailers) override;
  size_t response_room() const override;
  void resume() override { schedule(); }
  void before_cut() override;
  void stop() override;
  size_t held_bytes() const override;

 private:
  enum class State : uint8_t {
    kPassing,      // Before the final head, after the end, or for a response that stays as it is.
    kHoldingHead,  // Until the loop has time.
    kGathering,    // The same, and for a moment longer, since the rest of a short body is due.
    kStreaming,
  };

  compression::Method method() const { return settings_.method(*coding_); }
  bool is_revalidated(const http::Response& response) const;
  bool is_worth_gathering() const;
  bool has_memory() const;
  bool has_work() const;

  void schedule();
  void run_deferred() override;
  void advance();
  void begin();
  void pass_uncompressed();
  void send(const Buffer& output);

  const config::Compression& settings_;
  Context& context_;
  const std::optional<compression::Coding> coding_;
  std::string cached_tags_;  // If-None-Match, as the client sent it.
  MemoryEstimate memory_;
  http::Response head_;
  Buffer input_;
  std::optional<http::Headers> trailers_;  // Once the body is complete.
  std::optional<compression::Encoder> encoder_;
  std::optional<net::Timer> gathering_timer_;
  State state_ = State::kPassing;
};

}  // namespace twostep::request
