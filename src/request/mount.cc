#include "request/mount.h"

#include <algorithm>

#include <fmt/core.h>

#include "http/percent_encoding.h"
#include "http/syntax.h"
#include "request/routing/path.h"

namespace twostep::request {
namespace {

constexpr size_t kLongestPrefix = 1024;

/// Whether `path`, which may have a query or a fragment, is at or below `prefix`.
bool lies_under(std::string_view path, std::string_view prefix) {
  const std::string closed = http::percent_decode(path.substr(0, path.find_first_of("?#;"))) + '/';
  return closed.starts_with(http::percent_decode(prefix) + '/');
}

/// An application that knows of the prefix has added it already.
std::string mend_path(const Mount& mount, std::string_view path) {
  const bool is_mounted =
      lies_under(path, mount.prefix) || (!mount.stripped.empty() && lies_under(path, mount.stripped));
  return fmt::format("{}{}", is_mounted ? "" : mount.prefix, path);
}

/// An application may be wrong about its scheme, so both usual ports count as none.
std::string_view without_usual_port(std::string_view authority) {
  const std::string_view host = http::host_of(authority);
  const std::string_view port = authority.substr(host.size());
  return port == ":80" || port == ":443" ? host : authority;
}

std::string mend_url(const Mount& mount, std::string_view url) {
  if (url.starts_with('/') && !url.starts_with("//")) return mend_path(mount, url);
  for (const std::string_view start : {"https://", "http://", "//"}) {
    if (!starts_with_ignoring_case(url, start)) continue;
    std::string_view rest = url.substr(start.size());
    const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
    const bool is_ours = std::ranges::any_of(mount.authorities, [&](std::string_view known) {
      return equals_ignoring_case(without_usual_port(known), without_usual_port(authority));
    });
    if (!is_ours) break;
    rest.remove_prefix(authority.size());
    return mount.origin + mend_path(mount, fmt::format("{}{}", rest.starts_with('/') ? "" : "/", rest));
  }
  return std::string(url);
}

/// "5; url=/next", in which "url=" and quotes are optional.
std::string mend_refresh(const Mount& mount, std::string_view value) {
  size_t start = std::min(value.find_first_not_of("0123456789.;, \t"), value.size());
  if (starts_with_ignoring_case(value.substr(start), "url")) start += 3;
  start = std::min(value.find_first_not_of("= \t'\"", start), value.size());
  const size_t end = std::max(start, value.find_last_not_of("'\"") + 1);
  return fmt::format("{}{}{}", value.substr(0, start), mend_url(mount, value.substr(start, end - start)),
                     value.substr(end));
}

/// RFC 6265 §5.2. Without a path of its own, a cookie takes the one that the browser asked for.
std::string mend_cookie(const Mount& mount, std::string_view cookie) {
  // Browsers refuse these with any path but "/".
  if (mount.prefix.empty() || starts_with_ignoring_case(cookie, "__Host-")) return std::string(cookie);
  if (!mount.affinity_cookie.empty() && cookie.substr(0, cookie.find('=')) == mount.affinity_cookie)
    return std::string(cookie);
  std::string mended(cookie.substr(0, cookie.find(';')));
  for (std::string_view rest = cookie.substr(mended.size()); !rest.empty();) {
    const std::string_view attribute = rest.substr(0, rest.find(';', 1));
    rest.remove_prefix(attribute.size());
    const size_t equals = std::min(attribute.find('='), attribute.size());
    const std::string_view name = http::trim_blanks(attribute.substr(1, equals - 1));
    const std::string_view value =
        http::trim_blanks(attribute.substr(std::min(equals + 1, attribute.size())));
    if (equals_ignoring_case(name, "path") && value.starts_with('/')) {
      // A cookie for "/app/" would not be sent to "/app".
      mended += fmt::format("; {}={}", name, mend_path(mount, value == "/" ? "" : value));
    } else {
      mended += attribute;
    }
  }
  return mended;
}

using Mender = std::string (*)(const Mount&, std::string_view);

/// Null for a field that holds no path.
Mender mender_of(http::Field field) {
  if (field.is("location") || field.is("content-location")) return mend_url;
  if (field.is("set-cookie")) return mend_cookie;
  return field.is("refresh") ? mend_refresh : nullptr;
}

}  // namespace

bool Mount::concerns(const http::Headers& response) {
  for (const http::Field field : response) {
    if (mender_of(field) != nullptr) return true;
  }
  return false;
}

void Mount::mend(http::Headers& response) const {
  http::Headers mended;
  for (const http::Field field : response) {
    if (const Mender mender = mender_of(field)) {
      mended.add({field.name, mender(*this, field.value), field.sensitive});
    } else {
      mended.add(field);
    }
  }
  response = std::move(mended);
}

std::optional<std::string_view> parse_prefix(std::string_view text) {
  const bool is_plain =
      text.starts_with('/') && text.find("//") == std::string_view::npos &&
      std::ranges::all_of(text, [](char c) { return c == '%' || (needs_no_escape(c) && c != ';'); });
  if (!is_plain || text.size() > kLongestPrefix) return std::nullopt;
  if (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

}  // namespace twostep::request
