#include <cstdlib>

#include <yaml-cpp/yaml.h>

#include "base/text.h"
#include "config/effective.h"
#include "config/site.h"

namespace twostep::config {
namespace {

class FromEnvironment : public Site {
 protected:
  static void set(const std::string& value) { ::setenv("TEST_VALUE", value.c_str(), 1); }

  static std::string messages_of(const Loaded& loaded) {
    return joined(loaded.errors) + joined(loaded.warnings);
  }

  /// Calls `visit` with each scalar of `node` in turn, while that is written as `!env TEST_VALUE`.
  static void each_scalar(YAML::Node node, const std::function<void(const std::string&)>& visit) {
    if (!node.IsScalar()) {
      for (const auto& child : node) each_scalar(node.IsMap() ? child.second : YAML::Node(child), visit);
      return;
    }
    const std::string text = node.Scalar();
    node = "PLACEHOLDER";
    visit(text);
    node = text;
  }

  static std::string with_variable(const YAML::Node& root) {
    std::string yaml = YAML::Dump(root);
    return yaml.replace(yaml.find("PLACEHOLDER"), 11, "!env TEST_VALUE");
  }
};

TEST_F(FromEnvironment, NoKeyShowsASecretInAMessageOrThePrintedForm) {
  const YAML::Node full = YAML::Load(source_file("config/full.yaml"));
  size_t turn = 0;
  each_scalar(full, [&](const std::string& text) {
    set(std::array{"Zq9xSecret", "/Zq9x/Secret/", "Zq9x \"Zq9x\\,\xc3\xa9:Zq9x"}[turn++ % 3]);
    const Loaded loaded = load(with_variable(full));
    const std::string output = messages_of(loaded) + (loaded.config ? effective_yaml(*loaded.config) : "");
    EXPECT_EQ(to_lower(output).find("zq9x"), std::string::npos) << text << "\n" << joined(loaded.errors);
  });
}

TEST_F(FromEnvironment, ThePrintedFormMeansTheSameInAnotherFolder) {
  const std::tuple<Parts, std::string, std::string> cases[] = {
      {{.route = "request_headers: {set: {Authorization: !env TEST_VALUE}}"}, "Bearer [a]: #b", "Bearer"},
      {{.route = "request_headers: {set: {!env TEST_VALUE : b}}"}, "X-Hush", "Hush"},
      {{.route = "host: !env TEST_VALUE"}, "Hush.Test.", "hush"},
      {{.route = "allow: [!env TEST_VALUE]"}, "192.0.2.7", "192.0"},
      {{.tls = "hosts: [{names: [a.test, !env TEST_VALUE, b.test]}]"}, "hush.test, Hush2.test", "hush"},
      {{.tls = "tickets: {secret_file: !env TEST_VALUE}"}, "ticket.key", "ticket.key"},
      {{.upstream = "idle_timeout: !env TEST_VALUE"}, "420s", "7m"},
      {{.upstream = "affinity: {cookie: !env TEST_VALUE}"}, "hush\n", "hush"}};
  for (const auto& [parts, value, telltale] : cases) {
    set(value);
    const std::string printed = effective_yaml(*valid(file_with(parts)));
    EXPECT_EQ(printed.find(telltale), std::string::npos) << printed;
    EXPECT_NE(printed.find("TEST_VALUE"), std::string::npos) << printed;
    const Loaded again = load_text(printed, "/", "printed");
    ASSERT_EQ(messages_of(again), "") << printed;
    EXPECT_EQ(effective_yaml(*again.config), printed);
  }
}

TEST_F(FromEnvironment, AValueIsTextAndNeverYaml) {
  set("{a: [*b, !env HOME]} # c");
  const auto config = valid(file_with({.listener = "name: !env TEST_VALUE"}));
  EXPECT_EQ(config->listeners[0].name, "{a: [*b, !env HOME]} # c");
}

TEST_F(FromEnvironment, ErrorsNameTheVariableAndKeepTheirRemedy) {
  const auto said = [&](const Parts& parts) { return messages_of(load(file_with(parts))); };
  ::unsetenv("TEST_VALUE");
  EXPECT_TRUE(said({.top = "workers: !env TEST_VALUE"})
                  .starts_with("t.yaml:1:10: the environment variable TEST_VALUE is not set"));
  EXPECT_NE(said({.top = "workers: !env ${A:-1}"}).find("only a variable's name"), std::string::npos);
  EXPECT_NE(said({.top = "workers: !env [A]"}).find("with one name"), std::string::npos);
  set("x");
  EXPECT_EQ(
      said({.top = "workers: !env TEST_VALUE"}),
      "t.yaml:1:10: workers: $TEST_VALUE is not allowed; write a whole number from 1 to 1024, or auto\n");
  set("shop.test");
  EXPECT_NE(
      said({.route = "{host: !env TEST_VALUE, upstream: shop}\n      -"}).find("unknown upstream \"shop\""),
      std::string::npos);
  set("https://hush.test/$uri");  // The warning stands at the route, and not at the value.
  const std::string warning = said({.route = "redirect: !env TEST_VALUE"});
  EXPECT_NE(warning.find("$TEST_VALUE is sent as it stands"), std::string::npos) << warning;
}

}  // namespace
}  // namespace twostep::config
