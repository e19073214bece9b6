#include "proxy/store/sync.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "proxy/store/shared_containment.hpp"

namespace weir::proxy {
namespace {

// Lua counts in doubles.
constexpr std::uint64_t kLargestLuaInteger = std::uint64_t{1} << 52;
constexpr Duration kKeptPastExpiry{60'000};

constexpr std::string_view kSyncScript = R"lua(
local epoch_key, lines_key, scarce_key, pause_key = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local read = 0
local function word() read = read + 1; return ARGV[read] end
local function number() return tonumber(word()) end
local function digits(value) return string.format('%.0f', value) end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local known_epoch, lines_read, is_tick = word(), number(), word() == '1'

-- A server that has restarted may have loaded an older snapshot, so that begins a new epoch too.
local info = redis.pcall('INFO', 'server')
local run = type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
local made = redis.call('GET', epoch_key)
if not made or (made .. run == known_epoch and redis.call('ZCARD', lines_key) < lines_read) then
  made = time[1] .. '.' .. time[2] .. '.'
  redis.call('SET', epoch_key, made)
end
if made .. run ~= known_epoch then
  -- Nothing is leased until the other gates have had time to say what was used.
  if known_epoch ~= '' then redis.call('SET', pause_key, 1, 'PX', 2000) end
  return {made .. run}
end
local paused = redis.call('EXISTS', pause_key)
local reply = {known_epoch, paused}
local function answer(list) for _, value in ipairs(list) do reply[#reply + 1] = value end end
local function answer_counted(list) answer({#list}); answer(list) end

for _ = 1, number() do
  local line, count = word(), redis.call('ZCARD', lines_key)
  if count < max_lines then redis.call('ZADD', lines_key, 'NX', count, line) end
end
answer_counted(redis.call('ZRANGE', lines_key, lines_read, lines_read + page - 1))
if is_tick then redis.call('ZREMRANGEBYSCORE', scarce_key, 0, digits(now - 2000)) end
answer_counted(is_tick and redis.call('ZREVRANGE', scarce_key, 0, 255) or {})

for index = 5, #KEYS do
  local key, limit, window, life = KEYS[index], number(), number(), number()
  local seen_total, seen_start, restores = number(), number(), word() == '1'
  local returned, owed, needed, wanted, name = number(), number(), number(), number(), word()
  local function is_open(start) return start > 0 and (window == 0 or now < start + window) end
  local stored = redis.call('HMGET', key, 'total', 'start', 'recall')
  local total, start, recall_end = tonumber(stored[1]) or 0, tonumber(stored[2]) or 0, tonumber(stored[3]) or 0
  if not is_open(start) then
    redis.call('UNLINK', key)
    total, start, recall_end, restores = 0, is_open(seen_start) and seen_start or now, 0, true
  end
  -- The gate that leased last has seen the whole total.
  if restores and is_open(seen_start) then total = math.max(total, seen_total) end
  if start == seen_start then total = math.max(total - returned, 0) end
  total = total + owed
  local left = paused == 1 and 0 or math.max(limit - total, 0)
  -- Blocks shrink with what is left, so that little lies unused in one gate when another runs out.
  local granted = math.min(left, math.max(needed, math.min(wanted, math.floor(left / 16))))
  if name == '' then
    total = total + granted
    local is_scarce = limit - total <= limit / 8
    if is_scarce and needed + wanted > 0 then redis.call('ZADD', scarce_key, digits(now), key) end
    -- Before the first refusal, the other gates get a second to give idle leases back.
    if not is_scarce then recall_end = 0 end
    if granted < needed and recall_end == 0 and paused == 0 then recall_end = now + 1000 end
  elseif redis.call('HEXISTS', key, name) == 1 then
    granted = 1
  elseif left > 0 then
    redis.call('HSET', key, name, 1)
    granted, total = 1, total + 1
  end
  redis.call('HSET', key, 'total', digits(total), 'start', digits(start), 'recall', digits(recall_end))
  local ends = recall_end == 0 and now + 1000 or recall_end
  -- A limit below 32 has no blocks, and nobody is to wait for the next window.
  local may_return = limit >= 32 and now < ends and (window == 0 or ends < start + window)
  if window > 0 and (life == 0 or start + window - now < life) then life = start + window - now end
  if life > 0 then redis.call('PEXPIRE', key, digits(life)) else redis.call('PERSIST', key) end
  answer({granted, total, start, math.max(now - start, 0), may_return and 1 or 0})
end
return reply
)lua";

std::uint64_t life_of(const policy::LeaseTerms& terms) {
  if (!terms.expires) return 0;
  const auto left = std::chrono::ceil<Duration>(*terms.expires - WallClock::now());
  return (std::max(left, Duration::zero()) + kKeptPastExpiry).count();
}

}  // namespace

std::string sync_script() {
  return fmt::format("local max_lines, page = {}, {}{}", SharedContainment::kMaxLines, kLinesInOneSync,
                     kSyncScript);
}

RespWords SyncRequest::to_command(const std::string& script_id, const std::string& prefix) const {
  RespWords words = {"EVALSHA", script_id};
  const auto add = [&](std::initializer_list<std::uint64_t> numbers) {
    for (const auto number : numbers) words.push_back(std::to_string(std::min(number, kLargestLuaInteger)));
  };
  add({4 + orders.size()});
  for (const auto* key : {":epoch", ":contained", ":scarce", ":pause"}) words.push_back(prefix + key);
  for (const auto& order : orders) words.push_back(prefix + ":" + order.key);
  words.push_back(epoch);
  add({lines_read, is_tick ? 1U : 0U, lines.size()});
  words.insert(words.end(), lines.begin(), lines.end());
  for (const auto& order : orders) {
    add({order.terms.limit, static_cast<std::uint64_t>(order.terms.window.count()), life_of(order.terms),
         order.seen.total, order.seen.start, order.restores ? 1U : 0U, order.returned, order.owed,
         order.needed, order.wanted});
    // The dot keeps a name apart from the other fields.
    words.push_back(order.name ? policy::Host(*order.name).to_string() + "." : "");
  }
  return words;
}

Result<SyncReply> SyncReply::parse(const RespWords& words, const SyncRequest& request) {
  const Error malformed{"its answer to weir's script is malformed"};
  if (words.empty() || words.front().empty()) return malformed;
  SyncReply reply{words.front()};
  if (reply.epoch != request.epoch) return reply;

  auto next = words.begin() + 1;
  bool is_sound = true;
  const auto number = [&](std::uint64_t most = 2 * kLargestLuaInteger) {
    const auto value = next != words.end() ? parse_decimal(*next++) : std::nullopt;
    is_sound = is_sound && value && *value <= most;
    return is_sound ? value.value_or(0) : 0;
  };
  reply.is_paused = number(1) == 1;
  for (auto* list : {&reply.lines, &reply.scarce}) {
    for (auto count = number(kLinesInOneSync); count > 0 && next != words.end(); --count)
      list->push_back(*next++);
  }
  for (const auto& order : request.orders) {
    constexpr auto kOldestWindow = std::chrono::duration_cast<Duration>(std::chrono::years(100)).count();
    auto& answer = reply.answers.emplace_back();
    answer.granted = number(order.name ? 1 : std::max(order.needed, order.wanted));
    answer.stored.total = number();
    answer.stored.start = number();
    answer.window_age = Duration(number(kOldestWindow));
    answer.may_return = number(1) == 1;
  }
  if (!is_sound || next != words.end()) return malformed;
  return reply;
}

}  // namespace weir::proxy
