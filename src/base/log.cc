#include "base/log.h"

#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <ctime>
#include <span>

#include "base/json.h"
#include "base/line_writer.h"
#include "base/text.h"

namespace twostep::log {
namespace {

constexpr std::array<std::string_view, 4> kLevelNames = {"debug", "info", "warning", "error"};
constexpr unsigned kThrottledLinesPerSecond = 10;

std::atomic<Level> process_level = Level::kInfo;
std::atomic<Format> process_format = Format::kText;

LineWriter& process_log() {
  static LineWriter& writer = []() -> LineWriter& {
    const auto started = LineWriter::start("stderr");
    if (started) return **started;  // Its thread keeps it alive.
    fmt::print(stderr, "twostep: {}\n", started.error());
    std::_Exit(EXIT_FAILURE);
  }();
  return writer;
}

/// Appends the time as RFC 3339, in UTC with milliseconds.
void append_time(std::string& out, WallTime now) {
  thread_local time_t cached_second = -1;
  thread_local std::array<char, sizeof "2006-01-02T15:04:05."> cached_text;
  const int64_t milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1);
  if (const time_t second = milliseconds / 1000; second != cached_second) {
    tm parts{};
    std::strftime(cached_text.data(), cached_text.size(), "%FT%T.", gmtime_r(&second, &parts));
    cached_second = second;
  }
  out.append(cached_text.data(), cached_text.size() - 1);
  for (const int place : {100, 10, 1}) out += static_cast<char>('0' + milliseconds / place % 10);
  out += 'Z';
}

/// One line, built in the thread's own scratch space.
class Line {
 public:
  explicit Line(Format format) : json_(format == Format::kJson), text_(scratch()) {
    text_ = json_ ? R"({"time":")" : "";
    append_time(text_, WallClock::now());
    if (json_) text_ += '"';
  }

  void add_message(Level level, std::string_view message) {
    const std::string_view level_name = kLevelNames[static_cast<size_t>(level)];
    if (json_) return add({{"level", level_name}, {"message", message}});
    text_ += ' ';
    text_ += level_name;
    text_ += ' ';
    for (const char c : message) text_ += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
  }

  void add(Fields fields) { add(std::span(fields)); }

  void add(std::span<const Field> fields) {
    for (const Field& field : fields) {
      text_ += json_ ? std::string_view(",\"") : " ";
      text_ += field.name;
      text_ += json_ ? std::string_view("\":") : "=";
      std::visit([this](auto value) { add_value(value); }, field.value);
    }
  }

  std::string_view finish() { return text_ += json_ ? "}\n" : "\n"; }

 private:
  static std::string& scratch() {
    thread_local std::string text;
    return text;
  }

  void add_value(std::string_view value) {
    if (json_) return append_json_string(text_, value);
    const auto plain = [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\' && c != '='; };
    if (!value.empty() && std::ranges::all_of(value, plain)) {
      text_ += value;
    } else {
      text_ += quote(value);
    }
  }

  void add_value(Flag flag) { text_ += flag == Flag::kTrue ? "true" : "false"; }

  template <typename Number>
  void add_value(Number value) {
    std::array<char, 32> digits;
    if (std::isfinite(value)) {
      text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    } else {
      text_ += "null";
    }
  }

  const bool json_;
  std::string& text_;
};

void write_message(Level level, std::string_view message, Fields fields, uint64_t left_out) {
  Line line(process_format);
  line.add_message(level, message);
  line.add(fields);
  if (left_out > 0) line.add({{"left_out", left_out}});
  process_log().push(line.finish());
}

}  // namespace

Result<std::shared_ptr<Sink>> Sink::open(const std::string& destination) {
  auto writer = LineWriter::start(destination);
  if (!writer) return tl::unexpected(writer.error());
  return std::make_shared<Sink>(std::move(*writer));
}

Sink::~Sink() { writer_->close(); }

void Sink::write(Format format, Fields fields, std::span<const Field> more) {
  Line line(format);
  line.add(fields);
  line.add(more);
  writer_->push_in_own_lane(line.finish());
}

void Sink::reopen() { writer_->reopen(); }

uint64_t Sink::dropped_lines() const { return writer_->dropped_lines(); }

void configure(Level level, Format format) {
  process_level = level;
  process_format = format;
}

bool enabled(Level level) { return level >= process_level.load(std::memory_order_relaxed); }

void write(Level level, std::string_view message, Fields fields) {
  if (enabled(level)) write_message(level, message, fields, 0);
}

uint64_t dropped_lines() { return process_log().dropped_lines(); }

void flush() { LineWriter::flush_all(Clock::now() + std::chrono::seconds(2)); }

bool Throttle::leaves_out(Instant now, Level level) {
  if (!enabled(level)) return true;
  if (now >= window_end_) {
    window_end_ = now + std::chrono::seconds(1);
    written_ = 0;
  }
  if (written_ < kThrottledLinesPerSecond) return false;
  ++left_out_;
  return true;
}

void Throttle::write(Instant now, Level level, std::string_view message, Fields fields) {
  if (leaves_out(now, level)) return;
  ++written_;
  write_message(level, message, fields, std::exchange(left_out_, 0));
}

}  // namespace twostep::log
