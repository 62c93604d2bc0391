#include "upstream/settings.h"

#include "tls/client/context.h"

namespace twostep::upstream {

Result<std::shared_ptr<const Settings>> Settings::make(const config::Upstream& configured,
                                                       http::Limits limits) {
  auto settings = std::make_shared<Settings>(Settings{configured, limits});
  if (configured.tls) {
    auto context = tls::ClientContext::create(configured.tls->options);
    if (!context) return tl::unexpected(context.error());
    settings->tls_context = std::move(*context);
  }
  return settings;
}

}  // namespace twostep::upstream
