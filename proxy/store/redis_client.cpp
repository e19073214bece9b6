#include "proxy/store/redis_client.hpp"

#include <cerrno>

#include "base/text.hpp"
#include "proxy/tls/handshake.hpp"
#include "proxy/upstream/dialer.hpp"

namespace weir::proxy {
namespace {

constexpr std::size_t kLongestQuotedError = 200;
constexpr const char* kStoreIsSilent = "it did not answer within 2 s";

Error explain_server_error(const std::string& command, std::string_view text) {
  const auto code = text.substr(0, text.find(' '));
  if (code == "NOAUTH")
    return {"it needs a password; put that in --store-password-file or WEIR_STORE_PASSWORD", EACCES};
  // Its words might quote the password.
  if (command == "AUTH" && (code == "WRONGPASS" || code == "ERR"))
    return {"it does not accept the password; check that, and the user in the URL", EACCES};
  if (command == "AUTH") return {"it cannot check the password now"};
  const bool is_lasting = code == "NOPERM" || code == "ERR" || code == "DENIED" || code == "CROSSSLOT";
  return {"it answered " + printable(text.substr(0, kLongestQuotedError)), is_lasting ? EACCES : 0};
}

}  // namespace

RedisClient::RedisClient(io::Loop& loop, const GateOptions& options)
    : loop_(loop),
      settings_(options.store.value()),
      address_(StoreAddress::parse(settings_.url).value()),
      tls_(settings_.trust, settings_.files, options.read_system_roots),
      resolver_(loop, cache_, {}, options.read_resolver_file) {}

io::Task<Result<>> RedisClient::open() {
  std::vector<IpAddress> addresses;
  if (const auto* name = address_.host.name()) {
    const dns::Resolver::DecideName any = [](const policy::Hostname&) {
      return policy::Verdict{.decision = policy::Decision::allow};
    };
    const auto answer = co_await resolver_.search("store", *name, any);
    if (!answer->found()) co_return Error{"its name cannot be resolved: " + answer->error};
    addresses = answer->addresses;
  } else {
    addresses.push_back(*address_.host.address());
  }
  const auto clearance = policy::AddressCheck::clear_store(addresses, address_.port);
  if (!clearance)
    co_return Error{"its name leads to a link-local or metadata address, which is never reachable", EACCES};
  auto dialled = co_await dial(loop_, *clearance);
  if (!dialled) co_return Error{dialled.error().message};
  connection_ = std::make_unique<Connection>(std::move(dialled->socket), buffers_);
  if (!address_.uses_tls) co_return Result<>();
  const auto agreed = co_await tls_handshake(*connection_, tls_.new_connection(address_.host, false));
  if (agreed) co_return Result<>();
  if (agreed.error().code != EKEYREJECTED) co_return Error{agreed.error().message};
  co_return Error{agreed.error().message + "; if its CA is yours, name that with --store-ca", EACCES};
}

io::Task<Result<>> RedisClient::connect() {
  connection_.reset();
  deadline_.set(kTimeout);
  const auto opened = co_await deadline_.run(open());
  if (!opened) co_return Error{kStoreIsSilent};
  if (!*opened) co_return opened->error();

  std::vector<RespWords> greetings;
  if (!address_.user.empty()) {
    greetings.push_back({"AUTH", address_.user, settings_.password});
  } else if (!settings_.password.empty()) {
    greetings.push_back({"AUTH", settings_.password});
  }
  if (address_.database != 0) greetings.push_back({"SELECT", std::to_string(address_.database)});
  for (const auto& command : greetings) {
    const auto reply = co_await call(command);
    if (!reply) co_return reply.error();
  }
  co_return Result<>();
}

io::Task<Result<RespWords>> RedisClient::send_and_receive(const RespWords& command) {
  connection_->output().append(resp_command(command));
  co_await connection_->flush();  // a failure shows when the answer is read
  for (RespReader reader;;) {
    const bool has_more = co_await connection_->read_more();
    if (!has_more) {
      co_return Error{address_.uses_tls
                          ? "it closed the connection, as it does if it wants a client certificate"
                          : "it closed the connection"};
    }
    auto& input = connection_->input();
    auto reply = reader.feed(input.bytes());
    input.consume(input.size());
    if (!reply && reply.error().code == EREMOTE)
      co_return explain_server_error(command.front(), reply.error().message);
    if (!reply) co_return reply.error();
    if (auto& words = *reply) co_return std::move(*words);
  }
}

io::Task<Result<RespWords>> RedisClient::call(const RespWords& command) {
  deadline_.set(kTimeout);
  auto reply = co_await deadline_.run(send_and_receive(command));
  if (!reply) co_return Error{kStoreIsSilent};
  co_return std::move(*reply);
}

}  // namespace weir::proxy
