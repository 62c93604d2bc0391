#include "request/buffering/spool.h"

#include <algorithm>
#include <cerrno>

namespace twostep::request {
namespace {

using overload::Resource;

constexpr uint64_t kLoadedBlock = 240 << 10;
constexpr uint64_t kLoadedBlockWhenShort = 32 << 10;

}  // namespace

uint64_t Spool::capacity() const {
  return std::max<uint64_t>(config_.limits.buffer_disk, config_.limits.buffer_memory);
}

void Spool::append(Bytes data) {
  tail_.append(data);
  spill();
}

void Spool::spill() {
  if (busy() || has_room()) return;
  if (!file_) {
    file_ = std::make_shared<SpoolFile>(config_.buffer_directory);
    descriptor_ = arbiter().take(Resource::kDescriptors);
  }
  hold_block(std::string(as_text(tail_.bytes())));
  tail_.clear();

  // The block is counted before it is written, and waits until somebody has made room for it.
  set_file_bytes(file_bytes_ + block_->size());
  if (!arbiter().quota(Resource::kDisk).overdrawn()) return write_block();
  work_ = services_.warden().await_round({Resource::kDisk}, [this] { write_block(); });
}

void Spool::set_file_bytes(uint64_t bytes) {
  arbiter().quota(Resource::kDisk).replace(file_bytes_, bytes);
  services_.spooled_bytes().add(static_cast<int64_t>(bytes - file_bytes_));
  file_bytes_ = bytes;
}

void Spool::write_block() {
  run([](SpoolFile& file, const std::string& block) { return file.append(block); },
      [this](Bytes) {
        spill();
        handler_.on_stored();
      });
}

bool Spool::load() {
  const uint64_t most = services_.loop().short_of_memory() ? kLoadedBlockWhenShort : kLoadedBlock;
  const uint64_t size = std::min(file_bytes_ - loaded_bytes_, most);
  if (size == 0) return false;
  hold_block(std::string(size, '\0'));
  run([offset = loaded_bytes_](SpoolFile& file, std::string& block) { return file.read(offset, block); },
      [this](Bytes block) { handler_.on_loaded(block); });
  loaded_bytes_ += size;
  return true;
}

void Spool::hold_block(std::string block) {
  block_memory_.set(block.size());
  block_ = std::make_shared<std::string>(std::move(block));
}

void Spool::run(Transfer transfer, std::function<void(Bytes)> done) {
  const auto complete =
      net::Completion<int>::make(services_.loop(), work_, [this, done = std::move(done)](int error) {
        const auto block = std::move(block_);
        block_memory_.set(0);
        if (error != 0) return handler_.on_file_error(error);
        done(as_bytes(*block));
      });
  // A job in the queue owns no block, so that a disk that hangs cannot pile up those of clients who left.
  const bool queued = services_.spooler().submit(
      [transfer = std::move(transfer), complete, file = file_, wanted = std::weak_ptr(block_)] {
        if (const auto block = wanted.lock()) complete(transfer(*file, *block));
      });
  if (!queued) complete(EAGAIN);
}

void Spool::add_to(overload::Holding& holding) const {
  holding.bytes += tail_.capacity() + block_memory_.bytes();
  holding.disk_bytes += file_bytes_;
  if (file_) ++holding.files;
}

void Spool::clear() {
  work_.cancel();
  tail_.clear();
  block_.reset();
  block_memory_.set(0);
  if (!file_) return;
  set_file_bytes(0);
  loaded_bytes_ = 0;
  descriptor_ = {};
  // Closing a large file blocks while its space is freed. It closes here only if the job is refused.
  static_cast<void>(services_.spooler().submit([file = std::move(file_)] {}));
}

}  // namespace twostep::request
