#include "http/http1_body.h"

#include <algorithm>
#include <charconv>

#include "http/syntax.h"

namespace twostep::http {
namespace {

constexpr size_t kLongestChunkLine = 4096;

/// Extensions are dropped, so all that matters is that no parser could see the line end elsewhere.
bool are_harmless_extensions(std::string_view text) {
  if (text.empty()) return true;
  if (!trim_blanks(text).starts_with(';') || !is_field_value(text)) return false;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (text[i] == '\\' && quoted) ++i;
  }
  return !quoted;
}

bool has_bare_line_feed(std::string_view text) {
  for (size_t at = text.find('\n'); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    if (!text.substr(0, at).ends_with('\r')) return true;
  }
  return false;
}

}  // namespace

BodyDecoder::BodyDecoder(const Message& message, Sender sender, bool until_close) : sender_(sender) {
  if (until_close) return;
  remaining_ = message.content_length.value_or(0);
  if (!message.has_body) {
    state_ = State::kDone;
  } else {
    state_ = message.content_length ? State::kLength : State::kChunkSize;
  }
}

Parsed<BodyDecoder::Step> BodyDecoder::next(Bytes input, const Limits& limits) {
  switch (state_) {
    case State::kUntilClose: return Step{input.size(), input};
    case State::kLength: return take_data(input, State::kDone);
    case State::kChunkSize: return take_chunk_size(as_text(input));
    case State::kChunkData: return take_data(input, State::kChunkEnd);
    case State::kChunkEnd: return take_chunk_end(as_text(input));
    case State::kTrailers: return take_trailers(as_text(input), limits);
    case State::kDone: break;
  }
  return Step{};
}

bool BodyDecoder::forgive() {
  odd_ = true;
  return sender_ == Sender::kBackend;
}

BodyDecoder::Step BodyDecoder::take_data(Bytes input, State after) {
  const Bytes data = input.first(std::min<uint64_t>(input.size(), remaining_));
  remaining_ -= data.size();
  if (remaining_ == 0) state_ = after;
  data_ended_in_cr_ = as_text(data).ends_with('\r');
  return {data.size(), data};
}

Parsed<BodyDecoder::Step> BodyDecoder::take_chunk_size(std::string_view input) {
  const size_t end = input.substr(0, kLongestChunkLine).find('\n');
  if (end == std::string_view::npos) {
    if (input.size() < kLongestChunkLine) return Step{};
    return refuse_line("a chunk's size line is too long", input);
  }
  std::string_view line = input.substr(0, end);
  size_ended_in_crlf_ = line.ends_with('\r');
  if (size_ended_in_crlf_) {
    line.remove_suffix(1);
  } else if (!forgive()) {
    return refuse("lines must end in CRLF");
  }
  if (const std::string_view bare = trim_blanks(line); bare.size() != line.size() && forgive()) line = bare;
  const auto [rest, error] = std::from_chars(line.begin(), line.end(), remaining_, 16);
  if (error != std::errc{} || remaining_ > INT64_MAX || !are_harmless_extensions({rest, line.end()})) {
    return refuse_line("a chunk's size is malformed", line);
  }
  state_ = remaining_ == 0 ? State::kTrailers : State::kChunkData;
  return Step{end + 1};
}

Parsed<BodyDecoder::Step> BodyDecoder::take_chunk_end(std::string_view input) {
  if (input.empty() || input == "\r") return Step{};
  size_t size = 2;
  if (input.starts_with('\n')) {
    // A backend that ends lines in CRLF has more likely counted one byte too many than sent a CR as data.
    if ((size_ended_in_crlf_ && data_ended_in_cr_) || !forgive())
      return refuse("a chunk does not end in CRLF");
    size = 1;
  } else if (!input.starts_with("\r\n")) {
    return refuse_line("a chunk is longer than its size", input.substr(0, input.find_first_of("\r\n", 1)));
  }
  state_ = State::kChunkSize;
  return Step{size};
}

Parsed<BodyDecoder::Step> BodyDecoder::take_trailers(std::string_view input, const Limits& limits) {
  const auto length = scanner_.find_end(input, limits);
  if (!length) return tl::unexpected(kHeadTooLarge);
  if (*length == 0) return Step{};
  const std::string_view lines = input.substr(0, *length);
  odd_ |= has_bare_line_feed(lines);
  auto trailers = parse_trailers(lines, sender_, limits);
  if (!trailers) return tl::unexpected(trailers.error());
  trailers_ = std::move(*trailers);
  state_ = State::kDone;
  return Step{*length};
}

}  // namespace twostep::http
