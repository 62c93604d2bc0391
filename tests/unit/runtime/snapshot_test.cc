#include "runtime/snapshot.h"

#include "config/site.h"
#include "tls/cert/store.h"
#include "tls/server/context.h"

namespace twostep::runtime {
namespace {

class Snapshots : public config::Site {
 protected:
  std::shared_ptr<const Snapshot> prepare(std::string_view yaml, const Snapshot* previous = nullptr) const {
    return Snapshot::prepare(valid(yaml), previous).value();
  }
};

TEST_F(Snapshots, ListenersShareWhatTheyInheritAndAReloadKeepsIt) {
  constexpr std::string_view kYaml = R"(
listeners:
  - {address: ":1"}
  - {address: ":2", tls: {record_size: 1000}}
  - {address: ":3", tls: {certificate_directory: certs, tickets: off}}
tls: {certificates: [{cert: site.pem}]}
log: {access: access.log}
)";
  const auto first = prepare(kYaml);
  const auto options = [&](size_t index) { return first->tls.by_listener.at(index)->options(); };
  EXPECT_EQ(first->tls.stores, (std::vector{options(0).certificates, options(2).certificates}));
  EXPECT_EQ(options(1).certificates, options(0).certificates);
  EXPECT_EQ(options(2).certificates->configured().size(), 1U);
  EXPECT_EQ(first->tls.ticket_keys, std::vector{options(1).ticket_keys});
  EXPECT_FALSE(options(2).ticket_keys);

  const auto second = prepare(kYaml, first.get());
  EXPECT_EQ(second->tls.ticket_keys, first->tls.ticket_keys);
  EXPECT_EQ(second->tls.stores[1]->directories(), first->tls.stores[1]->directories());
  EXPECT_EQ(second->access_log, first->access_log);
  EXPECT_NE(prepare(kYaml)->tls.ticket_keys, first->tls.ticket_keys);
}

TEST_F(Snapshots, AnUpstreamIsKeptUnlessItOrOneOfItsFilesHasChanged) {
  const std::string yaml = file_with({.upstream = "tls: {ca: internal.pem}"});
  const auto first = prepare(yaml);
  EXPECT_EQ(prepare(yaml, first.get())->upstreams, first->upstreams);
  EXPECT_NE(prepare(yaml + "limits: {header_count: 9}\n", first.get())->upstreams, first->upstreams);

  folder_.write("internal.pem", tls::make_self_signed().cert);
  const auto changed = prepare(yaml, first.get());
  EXPECT_NE(changed->upstreams, first->upstreams);
  EXPECT_EQ(changed->upstreams[0]->servers()[0].health, first->upstreams[0]->servers()[0].health);
}

TEST_F(Snapshots, WhatIsNotClaimedGoesWithTheOldConfiguration) {
  auto first = prepare(file_with({}));
  const std::weak_ptr keys = first->tls.ticket_keys.at(0);
  const std::weak_ptr old_config = first->config;
  const auto second = prepare(file_with({.tls = "tickets: off"}), first.get());
  ASSERT_EQ(second->upstreams, first->upstreams);
  first.reset();
  EXPECT_TRUE(keys.expired());
  EXPECT_TRUE(old_config.expired());
}

}  // namespace
}  // namespace twostep::runtime
