#include "tests/lab/dns_server.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <thread>

#include "base/byte_reader.hpp"
#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {
namespace {

constexpr int kFormErr = 1;
constexpr int kNxDomain = 3;
constexpr int kLongestAliasChain = 20;
constexpr std::size_t kHeaderSize = 12;
constexpr std::size_t kPlainUdpSize = 512;

struct Entry {
  std::uint16_t type;
  std::uint32_t ttl;
  std::string data;
};

struct Answers {
  int rcode = 0;
  int count = 0;
  std::string wire;
};

std::string read_name(ByteReader& reader) {
  std::string name;
  while (const auto length = reader.u8()) name.append(name.empty() ? "" : ".").append(reader.bytes(length));
  return name;
}

}  // namespace

struct DnsServer::State {
  std::recursive_mutex mutex;
  std::map<std::string, std::vector<Entry>> zone;
  std::map<std::string, Fault> faults;
  std::vector<Query> queries;
  std::function<void(const Query&)> hook;

  Fd udp;
  std::thread udp_reader;
  TcpOrigin tcp;

  // TCP goes first, since ports in TIME_WAIT make a free one scarcer there.
  explicit State(std::string_view address) : tcp(address, std::bind_front(&State::serve_tcp, this)) {
    udp = bound_socket(tcp.address(), SOCK_DGRAM);
    udp_reader = std::thread(&State::serve_udp, this);
  }

  const std::vector<Entry>* find(const std::string& name) const {
    auto found = zone.find(name);
    for (auto dot = name.find('.'); found == zone.end() && dot != std::string::npos;
         dot = name.find('.', dot + 1))
      found = zone.find('*' + name.substr(dot));
    return found == zone.end() ? nullptr : &found->second;
  }

  Answers look_up(std::string name, std::uint16_t type) const {
    Answers answers;
    for (int hop = 0; hop < kLongestAliasChain && !name.empty(); ++hop) {
      const auto owner = std::exchange(name, "");
      const auto* entries = find(ascii_lower(owner));
      if (entries == nullptr) {
        answers.rcode = kNxDomain;
        break;
      }
      for (const auto& entry : *entries) {
        if (entry.type != type && entry.type != kCname) continue;
        answers.wire += dns_name(owner) + big_endian(entry.type, 2) + big_endian(1, 2) +
                        big_endian(entry.ttl, 4) + big_endian(entry.data.size(), 2) + entry.data;
        ++answers.count;
        if (ByteReader target(entry.data); entry.type != type) name = read_name(target);
      }
    }
    return answers;
  }

  std::pair<std::string, Fault> reply_to(const std::string& wire, bool over_tcp) {
    ByteReader reader(wire);
    reader.bytes(kHeaderSize);
    const Query query{read_name(reader), reader.u16(), over_tcp, wire};
    reader.u16();
    if (!reader.ok()) return {"", {.silent = true}};
    const auto question = wire.substr(kHeaderSize, wire.size() - kHeaderSize - reader.rest().size());
    bool edns = reader.u24() == 41;
    const auto room = std::max<std::size_t>(kPlainUdpSize, edns ? reader.u16() : 0);

    const std::lock_guard lock(mutex);
    queries.push_back(query);
    auto fault = faults[ascii_lower(query.name)];
    if (fault.lacks_edns && std::exchange(edns, false)) fault.rcode = kFormErr;
    const auto options = edns ? big_endian(41, 3) + big_endian(1232, 2) + big_endian(0, 6) : "";
    auto answers = fault.rcode != 0 ? Answers{.rcode = fault.rcode} : look_up(query.name, query.type);
    const bool truncated =
        !over_tcp && kHeaderSize + question.size() + answers.wire.size() + options.size() > room;
    if (truncated) answers = {};
    if (hook) hook(query);
    return {wire.substr(0, 2) + big_endian((truncated ? 0x8380 : 0x8180) | answers.rcode, 2) +
                big_endian(1, 2) + big_endian(answers.count, 2) + big_endian(edns ? 1 : 0, 4) + question +
                answers.wire + options,
            fault};
  }

  void serve_udp() {
    std::vector<std::jthread> delayed;
    for (std::array<char, 4096> buffer{};;) {
      SocketAddress from;
      const auto size = ::recvfrom(udp.get(), buffer.data(), buffer.size(), 0, from.get(), &from.size);
      if (size == 0) return;
      if (size < 0) continue;
      const auto reply = reply_to(std::string(buffer.data(), size), false);
      if (reply.second.silent) continue;
      const auto send = [this, reply, from] {
        std::this_thread::sleep_for(reply.second.delay);
        ::sendto(udp.get(), reply.first.data(), reply.first.size(), 0, from.get(), from.size);
      };
      reply.second.delay == Duration() ? send() : void(delayed.emplace_back(send));
    }
  }

  void serve_tcp(Connection& connection) {
    while (!connection.at_end()) {
      const auto length = connection.read(2);
      const auto [reply, fault] = reply_to(connection.read(ByteReader(length).u16()), true);
      std::this_thread::sleep_for(fault.delay);
      if (!fault.silent) connection.send(big_endian(reply.size(), 2) + reply);
    }
  }
};

DnsServer::DnsServer(std::string_view address) : state_(std::make_unique<State>(address)) {}

DnsServer::~DnsServer() {
  ::shutdown(state_->udp.get(), SHUT_RD);
  state_->udp_reader.join();
}

const std::string& DnsServer::address() const {
  return state_->tcp.address();
}

void DnsServer::add(const std::string& name, std::string_view ip_address, std::uint32_t ttl) {
  const auto parsed = IpAddress::parse(ip_address).value();
  // A mapped address stays in an AAAA record, as a hostile zone would have it.
  if (contains(ip_address, ":"))
    return add_record(name, kAaaa, {parsed.bytes().begin(), parsed.bytes().end()}, ttl);
  add_record(name, kA, std::string(parsed.wire()), ttl);
}

void DnsServer::add_alias(const std::string& name, std::string_view target, std::uint32_t ttl) {
  add_record(name, kCname, dns_name(target), ttl);
}

void DnsServer::add_record(const std::string& name, std::uint16_t type, std::string data, std::uint32_t ttl) {
  const std::lock_guard lock(state_->mutex);
  state_->zone[name].push_back({type, ttl, std::move(data)});
}

void DnsServer::remove(const std::string& name) {
  const std::lock_guard lock(state_->mutex);
  state_->zone.erase(name);
}

void DnsServer::set_fault(const std::string& name, const Fault& fault) {
  const std::lock_guard lock(state_->mutex);
  state_->faults[name] = fault;
}

void DnsServer::after_each(std::function<void(const Query&)> hook) {
  const std::lock_guard lock(state_->mutex);
  state_->hook = std::move(hook);
}

std::vector<DnsServer::Query> DnsServer::queries() const {
  const std::lock_guard lock(state_->mutex);
  return state_->queries;
}

int DnsServer::count(std::string_view text) const {
  return static_cast<int>(std::ranges::count_if(
      queries(), [&](const Query& query) { return contains(ascii_lower(query.name), ascii_lower(text)); }));
}

std::string dns_name(std::string_view name) {
  std::string wire;
  for (const auto label : split(name, '.')) {
    if (!label.empty()) wire.append(big_endian(label.size(), 1)).append(label);
  }
  return wire + '\0';
}

std::string big_endian(std::uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

}  // namespace weir::lab
