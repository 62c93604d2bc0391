#include "net/date.h"

#include <array>
#include <ctime>
#include <utility>

#include <event2/util.h>

namespace twostep::net {

std::string_view http_date() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, 32> text{};
  const std::time_t now = std::time(nullptr);
  if (std::exchange(formatted_at, now) != now) evutil_date_rfc1123(text.data(), text.size(), nullptr);
  return text.data();
}

}  // namespace twostep::net
