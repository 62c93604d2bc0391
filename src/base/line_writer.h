#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/result.h"
#include "base/time.h"

namespace twostep::log {

/// A bounded queue of lines and the thread that writes them. Thread-safe. The thread shares ownership
/// and is never joined, because a stalled pipe can hold it for ever.
class LineWriter {
 public:
  /// Lines that would queue more bytes than this are dropped.
  static constexpr size_t kQueueLimit = 4 << 20;

  /// `destination` is "stdout", "stderr" or the path of a file to append to.
  static Result<std::shared_ptr<LineWriter>> start(const std::string& destination);

  /// Waits until every writer's queue is empty, but not past `deadline`.
  static void flush_all(Instant deadline);

  /// Queues `line`, which ends in its only newline.
  void push(std::string_view line);

  /// The same without contending with other threads, so only the order of this thread's lines is kept.
  void push_in_own_lane(std::string_view line);

  /// Later lines go to the file that is at the path now.
  void reopen();

  /// Lets the thread end once the queue is empty.
  void close();

  uint64_t dropped_lines() const { return dropped_.load(std::memory_order_relaxed); }

 private:
  /// A part of the queue. It reserves room in blocks, so that most lines touch nothing else.
  struct alignas(64) Lane {
    std::mutex mutex;  // Taken before `mutex_`.
    std::string lines;
    size_t room = 0;
  };

  void push_to(Lane& lane, std::string_view line);
  bool reserve(size_t bytes);
  void run();
  void gather(std::string& batch);
  void open_again();
  void write_lines(std::string_view lines);
  bool write_fully(std::string_view& bytes);
  void report_failure(int cause);

  std::array<Lane, 64> lanes_;

  // The thread's own.
  std::string destination_;
  Descriptor file_;  // None for a standard stream.
  int fd_ = -1;
  bool mid_line_ = false;
  bool failing_ = false;  // Nothing was written since the last report of a failure.
  Instant next_report_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable drained_;
  size_t reserved_ = 0;  // By the lanes, since they were last gathered. Not 0 while lines wait.
  bool asleep_ = false;
  bool writing_ = false;
  bool closed_ = false;
  std::atomic<bool> reopen_ = false;
  std::atomic<uint64_t> dropped_ = 0;
};

}  // namespace twostep::log
