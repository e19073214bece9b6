#include "dns/wire/query.hpp"

#include <algorithm>
#include <utility>

namespace weir::dns {
namespace {

constexpr std::uint16_t kTypeOpt = 41;
constexpr std::uint16_t kOptionExtendedError = 15;
constexpr std::uint16_t kDnssecOk = 0x8000;
constexpr std::size_t kClassicUdpBytes = 512;
// A query has use for an OPT and a TSIG record at most.
constexpr std::size_t kMaxQueryRecords = 8;
// With the longest name, a reply without records then still fits in 512 bytes.
constexpr std::size_t kMaxErrorTextBytes = 200;
constexpr std::uint16_t kPointerToQuestion = 0xc000 | kHeaderBytes;

Query faulty(Query query, Rcode rcode, std::string_view text) {
  query.fault = rcode;
  query.fault_text = text;
  return query;
}

void append_record(std::string& out, const Query& query, std::uint32_t ttl, std::string_view data) {
  for (const std::size_t field :
       {std::size_t{kPointerToQuestion}, std::size_t{query.type}, std::size_t{kClassInternet},
        std::size_t{ttl >> 16}, std::size_t{ttl}, data.size()}) {
    append_u16(out, field);
  }
  out += data;
}

void append_opt(std::string& out, const Query& query, const Reply& reply) {
  out += '\0';
  append_u16(out, kTypeOpt);
  append_u16(out, kMaxUdpBytes);
  append_u16(out, static_cast<std::size_t>(reply.rcode) >> 4 << 8);  // the code's upper bits, and version 0
  append_u16(out, query.dnssec_ok ? kDnssecOk : 0);
  if (!reply.error) return append_u16(out, 0);
  const auto text = reply.error_text.substr(0, kMaxErrorTextBytes);
  append_u16(out, text.size() + 6);
  append_u16(out, kOptionExtendedError);
  append_u16(out, text.size() + 2);
  append_u16(out, static_cast<std::size_t>(*reply.error));
  out += text;
}

void write_message(std::string& out, const Query& query, const Reply& reply, std::uint16_t more_flags) {
  constexpr auto kEchoed = Header::kOpcode | Header::kRecursionDesired | Header::kCheckingDisabled;
  out.clear();
  append_u16(out, query.id);
  append_u16(out, Header::kResponse | Header::kRecursionAvailable | (query.flags & kEchoed) | more_flags |
                      (static_cast<unsigned>(reply.rcode) & Header::kRcode));
  append_u16(out, query.wire_name.empty() ? 0 : 1);
  append_u16(out, reply.addresses.size() + reply.records.size());
  append_u16(out, 0);
  append_u16(out, query.edns_size ? 1 : 0);
  if (!query.wire_name.empty()) {
    out += query.wire_name;
    append_u16(out, query.type);
    append_u16(out, query.query_class);
  }
  for (const auto& address : reply.addresses) append_record(out, query, reply.ttl, address.wire());
  for (const auto& data : reply.records) append_record(out, query, reply.ttl, data);
  if (query.edns_size) append_opt(out, query, reply);
}

Query read_sections(const Header& header, ByteReader& reader, std::string_view message) {
  Query query{header.id, header.flags};
  if (header.questions > 1) return faulty(query, Rcode::format_error, "it has several questions");
  if (header.questions == 1) {
    const bool has_name = read_name(reader, {}, query.wire_name);
    query.type = reader.u16();
    query.query_class = reader.u16();
    if (!has_name || !reader.ok())
      return faulty({header.id, header.flags}, Rcode::format_error, "its question is malformed");
  }

  const std::size_t records = std::size_t{header.answers} + header.authorities + header.additionals;
  if (records > kMaxQueryRecords) return faulty(query, Rcode::format_error, "it has too many records");
  for (std::size_t i = 0; i < records; ++i) {
    const auto record = ResourceRecord::read(reader, message);
    if (!record) return faulty(query, Rcode::format_error, "it has a malformed record");
    if (record->type != kTypeOpt) continue;
    const bool is_second = std::exchange(query.edns_size, record->record_class).has_value();
    query.dnssec_ok = (record->ttl & kDnssecOk) != 0;
    if (is_second || record->owner.size() != 1)
      return faulty(query, Rcode::format_error, "its EDNS is malformed");
    if ((record->ttl >> 16 & 0xff) != 0)
      return faulty(query, Rcode::bad_version, "its EDNS version is not 0");
  }
  if (header.questions == 0) return faulty(query, Rcode::format_error, "it has no question");
  if (query.query_class != kClassInternet)
    return faulty(query, Rcode::not_implemented, "its class is not IN");
  return query;
}

}  // namespace

std::optional<Query> Query::parse(std::string_view message) {
  ByteReader reader(message);
  const auto header = Header::read(reader);
  if (!reader.ok() || (header.flags & Header::kResponse) != 0) return std::nullopt;
  // Even a message that is refused is read for its OPT, which the reply must have too (RFC 6891 6.1.1).
  auto query = read_sections(header, reader, message);
  if ((header.flags & Header::kOpcode) == 0) return query;
  return faulty({.id = header.id, .flags = header.flags, .edns_size = query.edns_size},
                Rcode::not_implemented, "it is not a query");
}

std::size_t Query::max_udp_reply() const {
  return std::clamp<std::size_t>(edns_size.value_or(0), kClassicUdpBytes, kMaxUdpBytes);
}

void write_reply(std::string& out, const Query& query, const Reply& reply, std::size_t max_bytes) {
  write_message(out, query, reply, 0);
  // RFC 2181 section 9: a part of a set of records is of no use.
  if (out.size() > max_bytes) write_message(out, query, {.rcode = reply.rcode}, Header::kTruncated);
}

}  // namespace weir::dns
