#include "tests/e2e/inspection/fixture.hpp"

#include <fmt/core.h>

namespace weir::lab {

Inspection::Inspection() {
  for (const auto& place : {kApi, kCdn}) dns_.add(place.host, place.address);
  folder_.write("secret", kSecret + '\n', 0600);
}

void Inspection::start(std::string_view network, std::string_view rest, Door door) {
  const auto& ca = gates_authority_.root();
  const auto tls = fmt::format("tls: {{trust: [{}], ca: {{cert: {}, key: {}}}}}\n",
                               origins_authority_.root().certificate, ca.certificate, ca.key);
  gate_.emplace(door, policy(network, tls + std::string(rest)),
                door == Door::capture ? Words{} : Words{"--anonymous", "--threads", "1"});
}

void Inspection::start_with_token(std::string_view keys) {
  start("allow: [api.example, {rule: cdn.example, inspect: true}]",
        fmt::format("credentials: [{{name: TOKEN, from: {{file: {}}}, placeholder: {}, {}}}]",
                    folder_ / "secret", kPlaceholder, keys));
}

std::string Inspection::box_policy(std::string_view network, std::string_view rest) const {
  return policy(network,
                fmt::format("tls: {{trust: [{}]}}\n{}", origins_authority_.root().certificate, rest));
}

HttpOrigin Inspection::origin_at(const Place& place, HttpOrigin::Handler handler) const {
  return HttpOrigin(place.endpoint(), std::move(handler), place.port == 80 ? Identity() : identity(place));
}

Process Inspection::node_origin(const std::string& protocol) const {
  const auto files = identity(kApi);
  Process node({"node", source_path("tests/e2e/inspection/origin.js"), protocol, kApi.address,
                files.certificate, files.key});
  node.await_output("listening\n");
  return node;
}

Connection Inspection::open(const Place& place, std::string_view protocol) {
  auto connection = gate().open(place);
  if (place.port != 80) connection.start_tls(place.host, gates_authority_.root().certificate, protocol);
  return connection;
}

Message Inspection::ask(const Place& place, std::string_view line, std::string_view headers,
                        std::string_view body) {
  auto connection = open(place);
  return round_trip(connection, gate().request(line, place, headers, body));
}

void Inspection::expect_denied(const Message& answer, const std::string& reason) {
  EXPECT_EQ(answer.status, 403) << answer;
  EXPECT_EQ(answer.header("Weir-Reason"), reason) << answer;
  if (answer.header("Weir-Reason") == reason) log().await({{"decision", "deny"}, {"reason", reason}});
}

Words Inspection::curl() {
  return {"curl", "-sS", "--proxy", gate().serve().url(), "--cacert", gates_authority_.root().certificate};
}

std::string base64(std::string_view bytes) {
  return output_of({"base64", "--wrap=0"}, {.input = std::string(bytes)});
}

}  // namespace weir::lab
