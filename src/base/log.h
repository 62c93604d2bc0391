#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/result.h"
#include "base/time.h"

namespace twostep::log {

class LineWriter;

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };
enum class Format : uint8_t { kText, kJson };

/// Not a plain `bool`, to which a string literal would convert.
enum class Flag : uint8_t { kFalse, kTrue };

/// A named value on a log line. Any bytes may be given: they are escaped.
struct Field {
  std::string_view name;
  std::variant<std::string_view, uint64_t, double, Flag> value;
};
using Fields = std::initializer_list<Field>;

/// Writes lines from a thread of its own. When the destination is too slow, lines are dropped and
/// counted, so that no caller ever waits. Thread-safe.
class Sink {
 public:
  explicit Sink(std::shared_ptr<LineWriter> writer) : writer_(std::move(writer)) {}
  /// Does not wait: the queued lines are still written.
  ~Sink();
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  /// `destination` is "stdout", "stderr" or the path of a file to append to.
  static Result<std::shared_ptr<Sink>> open(const std::string& destination);

  /// Queues one line that holds the time, `fields` and `more`.
  void write(Format format, Fields fields, std::span<const Field> more = {});

  /// Opens the path again, after the file was rotated.
  void reopen();

  uint64_t dropped_lines() const;

 private:
  std::shared_ptr<LineWriter> writer_;
};

/// Sets the level and format of the process's log, which goes to standard error.
void configure(Level level, Format format);

bool enabled(Level level);
void write(Level level, std::string_view message, Fields fields = {});

/// The lines that the process's log has dropped.
uint64_t dropped_lines();

/// Waits briefly for the queued lines of every log, before the process exits.
void flush();

inline void debug(std::string_view message, Fields fields = {}) { write(Level::kDebug, message, fields); }
inline void info(std::string_view message, Fields fields = {}) { write(Level::kInfo, message, fields); }
inline void warning(std::string_view message, Fields fields = {}) { write(Level::kWarning, message, fields); }
inline void error(std::string_view message, Fields fields = {}) { write(Level::kError, message, fields); }

/// Logs events that peers can cause at will: ten lines a second at most, and the next line says how
/// many were left out. Not thread-safe.
class Throttle {
 public:
  void write(Instant now, Level level, std::string_view message, Fields fields = {});

  /// Whether such a line would be left out, which it then counts as. That spares making costly fields.
  bool leaves_out(Instant now, Level level);

 private:
  Instant window_end_;
  unsigned written_ = 0;
  uint64_t left_out_ = 0;
};

}  // namespace twostep::log
