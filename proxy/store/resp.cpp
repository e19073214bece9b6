#include "proxy/store/resp.hpp"

#include <hiredis/hiredis.h>

#include <cerrno>
#include <new>
#include <span>

namespace weir::proxy {
namespace {

// hiredis allocates for as many elements as an array announces, before any has come.
redisReplyObjectFunctions* bounded_functions(const redisReplyObjectFunctions& usual) {
  static const auto unbounded = usual;
  static auto bounded = [&] {
    auto functions = unbounded;
    // The count's type depends on the version of hiredis.
    functions.createArray = [](const redisReadTask* task, auto count) -> void* {
      const bool fits = task->parent == nullptr && static_cast<std::size_t>(count) <= RespReader::kMaxValues;
      return fits ? unbounded.createArray(task, count) : nullptr;
    };
    return functions;
  }();
  return &bounded;
}

}  // namespace

std::string resp_command(const RespWords& words) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const auto& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* text = nullptr;
  const auto size =
      ::redisFormatCommandArgv(&text, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> owner(text, ::redisFreeCommand);
  return {text, static_cast<std::size_t>(size)};
}

RespReader::RespReader() : reader_(::redisReaderCreate(), ::redisReaderFree) {
  if (!reader_) throw std::bad_alloc();
  reader_->fn = bounded_functions(*reader_->fn);
}

Result<std::optional<RespWords>> RespReader::feed(std::string_view bytes) {
  const Error malformed{
      "its answer is not that of a Redis server; check the port, and whether it needs rediss://"};
  bytes_ += bytes.size();
  if (bytes_ > kMaxBytes) return Error{"its answer is longer than 4 MiB"};
  void* made = nullptr;
  if (::redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK ||
      ::redisReaderGetReply(reader_.get(), &made) != REDIS_OK)
    return malformed;
  if (made == nullptr) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(made, ::freeReplyObject);
  auto* reply = static_cast<redisReply*>(made);
  RespWords words;
  for (const auto* value :
       reply->type == REDIS_REPLY_ARRAY ? std::span(reply->element, reply->elements) : std::span(&reply, 1)) {
    if (value->type == REDIS_REPLY_ERROR) return Error{std::string(value->str, value->len), EREMOTE};
    if (value->type == REDIS_REPLY_INTEGER) {
      words.push_back(std::to_string(value->integer));
    } else if (value->type == REDIS_REPLY_STRING || value->type == REDIS_REPLY_STATUS) {
      words.emplace_back(value->str, value->len);
    } else {
      return malformed;
    }
  }
  return words;
}

}  // namespace weir::proxy
