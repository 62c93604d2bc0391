#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/buffer.h"
#include "base/memory_tally.h"
#include "config/config.h"
#include "request/buffering/spool_file.h"
#include "request/worker_services.h"

namespace twostep::request {

/// One body, which is written whole and then read once. Whenever more than `limits.buffer_memory` of it is in
/// memory, that moves to a file, so its start is in the file and its end in memory.
class Spool {
 public:
  /// It hears from the loop, and may `clear` the spool there.
  class Handler {
   public:
    /// The spool is no longer `busy`, or at least has room again.
    virtual void on_stored() = 0;

    /// The block that `load` asked for.
    virtual void on_loaded(Bytes block) = 0;

    /// `error` is an `errno` value.
    virtual void on_file_error(int error) = 0;

   protected:
    ~Handler() = default;
  };

  /// The arguments must outlive it.
  Spool(WorkerServices& services, const config::Config& config, Handler& handler)
      : services_(services), config_(config), handler_(handler) {}
  ~Spool() { clear(); }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;

  /// The most that one body may be, if it has the disk to itself.
  uint64_t capacity() const;

  /// Takes data even without room.
  void append(Bytes data);
  bool has_room() const { return tail_.size() <= config_.limits.buffer_memory; }

  /// Whether a block is on its way to or from the file.
  bool busy() const { return block_ != nullptr; }

  /// Asks for the next block of the file. False if none is left. The spool must not be busy.
  bool load();

  /// What follows the file.
  Bytes tail() const { return tail_.bytes(); }

  void add_to(overload::Holding& holding) const;

  /// Frees everything. The handler hears no more.
  void clear();

 private:
  using Transfer = std::function<int(SpoolFile&, std::string& block)>;

  overload::Arbiter& arbiter() const { return services_.warden().arbiter(); }
  void spill();
  void set_file_bytes(uint64_t bytes);
  void write_block();
  void hold_block(std::string block);

  /// Runs `transfer` off the loop, and then `done` with the block, unless it fails.
  void run(Transfer transfer, std::function<void(Bytes)> done);

  WorkerServices& services_;
  const config::Config& config_;
  Handler& handler_;
  Buffer tail_;
  std::shared_ptr<SpoolFile> file_;
  std::shared_ptr<std::string> block_;  // No `Buffer`, since another thread may be the one to free it.
  MemoryEstimate block_memory_;
  SharedCount::Unit descriptor_;
  uint64_t file_bytes_ = 0;  // With those of a block that is yet to be written.
  uint64_t loaded_bytes_ = 0;
  net::Pending work_;
};

}  // namespace twostep::request
