#include "base/line_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <vector>

#include "base/background.h"
#include "base/log.h"
#include "base/text.h"

namespace twostep::log {
namespace {

/// After a write the thread lets lines gather, so that a busy worker never has to wake it.
constexpr auto kGatherTime = std::chrono::milliseconds(5);

/// The room that a lane reserves at a time.
constexpr size_t kLaneBlock = 16 << 10;

/// A nearly full disk can fail and recover with every write.
constexpr auto kFailureReportInterval = std::chrono::minutes(1);

struct Writers {
  std::mutex mutex;
  std::vector<std::weak_ptr<LineWriter>> all;
};

Writers& writers() {
  static auto* const instance = new Writers;  // Threads may log while the process exits.
  return *instance;
}

/// A copy, because a writer that is waited for may report a failure, and so start the process's log.
std::vector<std::weak_ptr<LineWriter>> all_writers() {
  const std::lock_guard lock(writers().mutex);
  return writers().all;
}

Result<Descriptor> open_for_append(const std::string& path) {
  Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0640));
  if (!file) return fail("cannot open the log {}: {}", path, error_text(errno));
  return file;
}

/// The first whole lines that a pipe takes in one piece, so that another writer's cannot land inside them.
std::string_view atomic_prefix(std::string_view lines) {
  const size_t last_end = lines.rfind('\n', PIPE_BUF - 1);
  return lines.substr(0, (last_end != std::string_view::npos ? last_end : lines.find('\n')) + 1);
}

}  // namespace

Result<std::shared_ptr<LineWriter>> LineWriter::start(const std::string& destination) {
  auto writer = std::make_shared<LineWriter>();
  writer->destination_ = destination;
  // Opening /dev/stdout would fail for a socket, or for a pipe that belongs to another user.
  if (destination == "stdout" || destination == "/dev/stdout") {
    writer->fd_ = STDOUT_FILENO;
  } else if (destination == "stderr" || destination == "/dev/stderr") {
    writer->fd_ = STDERR_FILENO;
  } else {
    auto file = open_for_append(destination);
    if (!file) return tl::unexpected(file.error());
    writer->file_ = std::move(*file);
    writer->fd_ = writer->file_.get();
  }
  // With signals blocked, a closed pipe or a file size limit is an error and does not end the process.
  auto thread = start_thread([writer] { writer->run(); });
  if (!thread) return tl::unexpected(thread.error());
  thread->detach();

  const std::lock_guard lock(writers().mutex);
  std::erase_if(writers().all, [](const auto& other) { return other.expired(); });
  writers().all.push_back(writer);
  return writer;
}

void LineWriter::flush_all(Instant deadline) {
  for (const auto& entry : all_writers()) {
    const auto writer = entry.lock();
    if (!writer) continue;
    std::unique_lock lock(writer->mutex_);
    writer->drained_.wait_until(lock, deadline, [&] { return writer->reserved_ == 0 && !writer->writing_; });
  }
}

void LineWriter::push(std::string_view line) { push_to(lanes_.front(), line); }

void LineWriter::push_in_own_lane(std::string_view line) {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t thread = threads++;
  push_to(lanes_[thread % lanes_.size()], line);
}

void LineWriter::push_to(Lane& lane, std::string_view line) {
  const std::lock_guard lock(lane.mutex);
  if (lane.room < line.size()) {
    const size_t block = std::max(line.size(), kLaneBlock);
    if (!reserve(block)) {
      ++dropped_;
      return;
    }
    lane.room += block;
  }
  lane.room -= line.size();
  lane.lines += line;
}

bool LineWriter::reserve(size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (reserved_ + bytes > kQueueLimit) return false;
  reserved_ += bytes;
  if (std::exchange(asleep_, false)) wake_.notify_one();
  return true;
}

void LineWriter::reopen() {
  const std::lock_guard lock(mutex_);
  reopen_ = true;
  wake_.notify_one();
}

void LineWriter::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  wake_.notify_one();
}

void LineWriter::run() {
  std::string batch;
  std::unique_lock lock(mutex_);
  while (!closed_ || reserved_ > 0) {
    if (reserved_ == 0 && !reopen_) {
      asleep_ = true;
      wake_.wait(lock);
      continue;
    }
    reserved_ = 0;
    writing_ = true;
    lock.unlock();

    gather(batch);
    // Only now, as the batch may hold lines that were pushed after a `reopen`.
    if (reopen_.exchange(false)) open_again();
    write_lines(batch);
    batch.clear();

    lock.lock();
    writing_ = false;
    drained_.notify_all();
    wake_.wait_for(lock, kGatherTime);
  }
}

void LineWriter::gather(std::string& batch) {
  for (Lane& lane : lanes_) {
    std::unique_lock lock(lane.mutex);
    const std::string lines = std::exchange(lane.lines, {});
    lane.room = 0;  // So the next line reserves, which wakes this thread.
    lock.unlock();
    batch += lines;
  }
}

void LineWriter::open_again() {
  if (!file_) return;
  auto file = open_for_append(destination_);
  if (!file) return error(file.error() + "; still writing to the old file");
  file_ = std::move(*file);
  fd_ = file_.get();
}

void LineWriter::write_lines(std::string_view lines) {
  // A line that a full disk cut short must not swallow the next.
  if (std::string_view end = "\n"; mid_line_ && write_fully(end)) mid_line_ = false;
  while (!lines.empty() && !mid_line_) {
    std::string_view piece = atomic_prefix(lines);
    const size_t size = piece.size();
    const bool complete = write_fully(piece);
    const size_t written = size - piece.size();
    mid_line_ = written > 0 && lines[written - 1] != '\n';
    lines.remove_prefix(written);
    if (!complete) break;
  }
  dropped_ += std::ranges::count(lines, '\n');
}

/// Leaves in `bytes` what could not be written.
bool LineWriter::write_fully(std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd_, bytes.data(), bytes.size());
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd writable{.fd = fd_, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else {
      report_failure(errno);
      return false;
    }
  }
  failing_ = false;
  return true;
}

void LineWriter::report_failure(int cause) {
  // If this is the process's log, the report fails in its turn, and ends here.
  if (failing_ || Clock::now() < next_report_) return;
  failing_ = true;
  next_report_ = Clock::now() + kFailureReportInterval;
  error("cannot write a log, so its lines are dropped",
        {{"log", destination_}, {"cause", error_text(cause)}});
}

}  // namespace twostep::log
