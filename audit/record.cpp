#include "audit/record.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "audit/json.hpp"

namespace weir::audit {
namespace {

// Formats into a buffer on the stack, which costs far less than many small appends to a string.
// A `label` is a member's name with its punctuation.
class MemberWriter {
 public:
  explicit MemberWriter(std::string& out) : out_(out) { at_ = buffer_.data(); }

  void flush() {
    out_.append(buffer_.data(), static_cast<std::size_t>(at_ - buffer_.data()));
    at_ = buffer_.data();
  }

  // For text that needs no escapes.
  void word(std::string_view label, std::string_view value) {
    begin(label, value.size());
    put("\"");
    put(value);
    put("\"");
  }

  void text(std::string_view label, std::string_view value) {
    if (value.empty()) return;
    const bool cut = value.size() > kMaxFieldBytes;
    if (cut) value = cut_between_characters(value);
    begin(label, value.size() * kMaxEscapeGrowth);
    at_ = write_json_string(at_, value);
    if (!cut) return;
    --at_;
    put("…\"");
  }

  void number(std::string_view label, std::optional<std::uint64_t> value) {
    if (!value) return;
    begin(label, 0);
    put_number(*value);
  }

  void nonzero(std::string_view label, std::uint64_t value) {
    if (value != 0) number(label, value);
  }

  void address(std::string_view label, const IpAddress& value, std::optional<std::uint16_t> port) {
    begin(label, INET6_ADDRSTRLEN);
    put("\"");
    if (value.is_v4()) {
      for (const unsigned char part : value.wire()) {
        put_number(part);
        put(".");
      }
      --at_;
    } else {
      if (port) put("[");
      at_ += std::strlen(::inet_ntop(AF_INET6, value.bytes().data(), at_, INET6_ADDRSTRLEN));
      if (port) put("]");
    }
    if (port) {
      put(":");
      put_number(*port);
    }
    put("\"");
  }

 private:
  // Room for the longest label, a number and punctuation.
  static constexpr std::size_t kSlack = 64;
  static constexpr std::size_t kMaxDigits = 20;

  static std::string_view cut_between_characters(std::string_view value) {
    auto size = kMaxFieldBytes;
    while (size > kMaxFieldBytes - 3 && (static_cast<unsigned char>(value[size]) & 0xc0) == 0x80) --size;
    return value.substr(0, size);
  }

  void begin(std::string_view label, std::size_t room) {
    if (static_cast<std::size_t>(buffer_.data() + buffer_.size() - at_) < room + kSlack) flush();
    put(label);
  }
  void put(std::string_view bytes) { at_ = std::copy(bytes.begin(), bytes.end(), at_); }
  void put_number(std::uint64_t value) { at_ = std::to_chars(at_, at_ + kMaxDigits, value).ptr; }

  std::string& out_;
  std::array<char, kMaxFieldBytes * kMaxEscapeGrowth + kSlack> buffer_;
  char* at_;
};

// Gives the number of items that it has left out.
template <class Item, class Append>
std::size_t append_list(std::string& out, std::string_view label, const std::vector<Item>& items,
                        const Append& append) {
  if (items.empty()) return 0;
  const auto start = (out += label).size();
  std::size_t written = 0;
  for (; written < items.size() && out.size() - start < kMaxListBytes; ++written) {
    if (written > 0) out += ',';
    append(items[written]);
  }
  out += ']';
  return items.size() - written;
}

void append_content(std::string& out, MemberWriter& writer, const ContentFields& content) {
  const auto cut = [](std::string_view text) { return text.substr(0, kMaxFieldBytes); };
  writer.text(R"(,"content":)", content.protocol);
  writer.flush();
  auto omitted = append_list(out, R"(,"actions":[)", content.actions,
                             [&](const std::string& action) { append_json_string(out, cut(action)); });
  omitted += append_list(out, R"(,"refs":[)", content.refs, [&](const RefUpdate& ref) {
    out +=
        JsonMembers().text("name", cut(ref.name)).text("old", ref.old_id).text("new", ref.new_id).to_object();
  });
  writer.nonzero(R"(,"omitted_items":)", omitted);
  writer.text(R"(,"operation":)", content.operation);
  writer.text(R"(,"tool":)", content.tool);
  writer.text(R"(,"model":)", content.model);
  writer.number(R"(,"tokens_in":)", content.tokens_in);
  writer.number(R"(,"tokens_out":)", content.tokens_out);
  writer.number(R"(,"tokens_assumed":)", content.tokens_assumed);
}

}  // namespace

bool Record::is_alert() const {
  return alert || event == Event::limit || (reason && policy::is_alert(*reason));
}

void append_members(std::string& out, const Record& record) {
  MemberWriter writer(out);
  writer.word(R"("event":)", to_string(record.event));
  writer.nonzero(R"(,"id":)", record.id);
  writer.nonzero(R"(,"previous":)", record.previous);

  writer.text(R"(,"client":)", record.client);
  writer.text(R"(,"token_id":)", record.token_id);
  if (record.source) writer.address(R"(,"source":)", record.source->address, record.source->port);
  if (record.pid > 0) writer.number(R"(,"pid":)", record.pid);
  writer.text(R"(,"program":)", record.program);
  if (record.via) writer.word(R"(,"via":)", to_string(*record.via));

  if (record.decision) writer.word(R"(,"decision":)", to_string(*record.decision));
  if (record.reason) writer.word(R"(,"reason":)", to_string(*record.reason));
  writer.text(R"(,"rule":)", record.rule);
  writer.text(R"(,"rule_query":)", record.rule_query);

  writer.text(R"(,"host":)", record.host);
  writer.nonzero(R"(,"port":)", record.port);
  if (record.address) writer.address(R"(,"address":)", *record.address, std::nullopt);
  writer.text(R"(,"server_name":)", record.server_name);
  writer.text(R"(,"type":)", record.type);
  writer.text(R"(,"method":)", record.method);
  writer.text(R"(,"path":)", record.path);
  writer.nonzero(R"(,"query_bytes":)", record.query_bytes);
  writer.text(R"(,"location":)", record.location);
  if (record.content != nullptr) append_content(out, writer, *record.content);
  if (record.package != nullptr) {
    writer.text(R"(,"ecosystem":)", record.package->ecosystem);
    writer.text(R"(,"package":)", record.package->name);
    writer.text(R"(,"version":)", record.package->version);
    writer.text(R"(,"sha256":)", record.package->sha256);
  }

  writer.nonzero(R"(,"status":)", record.status);
  writer.number(R"(,"bytes_up":)", record.bytes_up);
  writer.number(R"(,"bytes_down":)", record.bytes_down);
  writer.number(R"(,"duration_ms":)", record.duration_ms);
  writer.text(R"(,"error":)", record.error);
  writer.text(R"(,"credential":)", record.credential);
  writer.text(R"(,"limit":)", record.limit);

  writer.text(R"(,"detail":)", record.detail);
  writer.text(R"(,"hint":)", record.hint);
  writer.nonzero(R"(,"count":)", record.count);
  const bool extra_fits = record.extra.size() <= kMaxExtraBytes;
  if (!extra_fits) writer.number(R"(,"omitted_bytes":)", record.extra.size());
  writer.flush();

  if (record.is_alert()) out += R"(,"alert":true)";
  if (!record.claims.empty() && (record.decision || record.event == Event::limit))
    (out += R"(,"claims":)") += record.claims;
  if (record.quiet) out += R"(,"quiet":true)";
  if (extra_fits && !record.extra.empty()) (out += ',') += record.extra;
}

}  // namespace weir::audit
