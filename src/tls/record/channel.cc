#include "tls/record/channel.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tls/record/traffic_metrics.h"

namespace twostep::tls {

Channel::Channel(const Setup& setup)
    : sizer_(setup.sizing, setup.record_overhead),
      traffic_(setup.traffic),
      records_per_key_(std::max<uint64_t>(setup.records_per_key, 2)) {
  if (traffic_ != nullptr) traffic_->connections.add(1);
}

Channel::~Channel() {
  if (traffic_ != nullptr) traffic_->connections.add(-1);
}

ReadStatus Channel::read(Buffer& wire, Buffer& plaintext, const Outlet& outlet) {
  if (!failed() && !peer_closed_) {
    const ReadStatus status = open_records(wire, plaintext, outlet.wire);
    if (status == ReadStatus::kOpen) return status;
    peer_closed_ = status == ReadStatus::kPeerClosed;
  }
  wire.clear();  // RFC 8446 §6.1: whatever follows a closure alert is ignored.
  return failed() ? ReadStatus::kFailed : ReadStatus::kPeerClosed;
}

bool Channel::write(Bytes plaintext, const Outlet& outlet) {
  if (closed_) return false;
  size_t room = record_room(outlet, plaintext.size());
  if (failed()) return false;

  if (plaintext.size() < room) {
    held_.append(plaintext);
    return true;
  }
  const size_t total = held_.size() + plaintext.size();
  outlet.wire.reserve(total + (total / (held_.size() + room) + 1) * sizer_.overhead());

  if (!held_.empty()) {
    if (!send_held(plaintext.first(room), outlet.wire)) return false;
    plaintext = plaintext.subspan(room);
  }
  if (!send_full_records(plaintext, outlet)) return false;
  held_.append(plaintext);
  return true;
}

bool Channel::flush(const Outlet& outlet) { return held_.empty() ? !failed() : send_held({}, outlet.wire); }

bool Channel::send_held(Bytes more, Buffer& out) {
  const Content record = more.empty() ? Content{held_.bytes()} : Content{more, held_.bytes()};
  sizer_.sent(record.size());
  const bool sent = send_records({&record, 1}, out);
  held_.clear();
  return sent;
}

void Channel::close(const Outlet& outlet) {
  if (closed_ || !flush(outlet)) return;
  send_close_notify(outlet.wire);
  closed_ = true;
}

size_t Channel::record_room(const Outlet& outlet, size_t wanted) {
  wanted = std::min(wanted, kMaxRecordPlaintext);
  const size_t limit = sizer_.limit(held_.size() + wanted, outlet);
  if (limit > held_.size()) return limit - held_.size();
  // Records shrank while this one was being filled. A failure stays for the next write to report.
  (void)flush(outlet);
  return sizer_.limit(wanted, outlet);
}

ReadStatus Channel::fail(const char* why) {
  if (traffic_ != nullptr) traffic_->failures.add();
  failure_ = why;
  held_.clear();
  return ReadStatus::kFailed;
}

bool Channel::send_full_records(Bytes& plaintext, const Outlet& outlet) {
  std::array<Content, kMaxRecordRun> run;
  size_t count = 0;
  for (size_t size = 0; (size = sizer_.limit(plaintext.size(), outlet)) <= plaintext.size();) {
    run[count++] = {plaintext.first(size)};
    plaintext = plaintext.subspan(size);
    sizer_.sent(size);
    if (count == run.size() && !send_records({run.data(), std::exchange(count, 0)}, outlet.wire))
      return false;
  }
  return send_records({run.data(), count}, outlet.wire);
}

bool Channel::send_records(std::span<const Content> run, Buffer& out) {
  while (!run.empty()) {
    // A key's last record is kept for the KeyUpdate or alert that retires it.
    if (write_sequence() + 1 >= records_per_key_ && !retire_key(out)) return false;
    const auto part = run.first(std::min<uint64_t>(run.size(), records_per_key_ - 1 - write_sequence()));
    const RecordTimer timer(traffic_, Direction::kOut, part.size());
    if (!seal_records(part, out)) return false;
    timer.count(part);
    run = run.subspan(part.size());
  }
  return true;
}

bool Channel::retire_key(Buffer& out) {
  if (traffic_ != nullptr) traffic_->spent_keys.add();
  if (!renew_write_key(out)) fail("the TLS 1.2 key has protected as many records as it may");
  return !failed();
}

}  // namespace twostep::tls
