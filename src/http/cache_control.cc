#include "http/cache_control.h"

#include "base/text.h"
#include "http/syntax.h"

namespace twostep::http {

void make_private(Headers& response) {
  const std::string directives = response.join("cache-control");
  if (list_contains(directives, "private") || list_contains(directives, "no-store")) return;
  std::string restricted = "private";
  for (std::string_view rest = directives; !rest.empty();) {
    const std::string_view directive = take_element(rest);
    if (!directive.empty() && !equals_ignoring_case(directive, "public"))
      restricted.append(", ").append(directive);
  }
  response.set("Cache-Control", restricted);
}

}  // namespace twostep::http
