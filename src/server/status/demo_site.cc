#include "server/status/demo_site.h"

#include <map>

#include "server/status/pages.h"

namespace twostep::server {
namespace {

using Values = std::map<std::string_view, std::string_view>;

constexpr std::string_view kTextPage = R"(You got {{cipher}}.
{{why}}

  version    TLS {{version}}
  suite      {{suite}}
  leaning    {{leaning}}
  reason     {{reason}}
  dashboard  {{dashboard}}
)";

bool mentions(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

/// Why the ranking decided. The demo's policy is the default: AES-128 or ChaCha20, and then AES-256.
std::string_view explain_ranking(std::string_view suite) {
  if (mentions(suite, "CHACHA20")) {
    return "Your client lists AES-GCM first, but offers no AES-128 suite that this server can use, and the "
           "policy ranks AES-256 lower than ChaCha20.";
  }
  if (mentions(suite, "AES_256")) {
    return "The policy ranks AES-256 lower than AES-128 and ChaCha20, but your client offers neither in a "
           "suite that this server can use.";
  }
  return "Your client leans to ChaCha20, but offers it in no suite that this server can use.";
}

std::string_view explain(std::string_view reason, std::string_view suite) {
  if (reason == "client_prefers_aes") {
    return "Your client lists AES-GCM first, as devices with AES instructions do.";
  }
  if (reason == "client_prefers_chacha") {
    return "Your client lists ChaCha20-Poly1305 first, as devices without AES instructions do.";
  }
  if (reason == "operator_rule") return "A rule in tls.leanings says that this cipher suits your client.";
  if (reason == "server_lacks_aes") return "This server has no AES instructions, so it favours ChaCha20.";
  if (reason == "client_lacks_chacha") return "Your client leans to ChaCha20, but offers only its old draft.";
  return explain_ranking(suite);
}

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#039;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string fill(std::string_view page, const Values& values, bool html) {
  std::string filled;
  for (size_t open = page.find("{{"); open != std::string_view::npos; open = page.find("{{")) {
    const size_t close = page.find("}}", open);
    const std::string_view value = values.at(page.substr(open + 2, close - open - 2));
    filled += page.substr(0, open);
    filled += html ? escape_html(value) : std::string(value);
    page.remove_prefix(close + 2);
  }
  return filled += page;
}

}  // namespace

WebReply demo_reply(const http::Request& request, std::string_view dashboard_url) {
  const auto header = [&](std::string_view name) { return request.headers.find(name).value_or(""); };
  const std::string_view suite = header("X-TLS-Cipher");
  if (suite.empty()) return {.status = 400, .body = "this is the demo's backend; visit it through twostep\n"};
  const std::string_view reason = header("X-TLS-Reason");
  const bool chacha = mentions(suite, "CHACHA20");
  const bool html = mentions(header("Accept"), "text/html");
  const Values values = {
      {"family", chacha ? "chacha" : "aes"},
      {"cipher", chacha ? "ChaCha20-Poly1305" : "AES-GCM"},
      {"why", explain(reason, suite)},
      {"version", header("X-TLS-Version")},
      {"suite", suite},
      {"leaning", header("X-TLS-Leaning")},
      {"reason", reason},
      {"host", request.authority},
      {"dashboard", dashboard_url},
  };
  return {.content_type = html ? kHtml : kPlainText,
          .body = fill(html ? kDemoPage : kTextPage, values, html)};
}

}  // namespace twostep::server
