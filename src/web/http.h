#pragma once

#include <map>
#include <string>

#include "base/error.h"
#include "base/json.h"

/// One exchange, in terms that keep the HTTP library in one file.
namespace muster::web {

using Texts = std::map<std::string, std::string, std::less<>>;

struct Request {
  std::string method;
  std::string path;
  Texts query;
  Texts headers;  ///< By names in lower case.
  std::string body;
};

enum class Status : int {
  kOk = 200,
  kCreated = 201,
  kBadRequest = 400,
  kNotSignedIn = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kRefused = 409,
  kWrongType = 415,
  kUnreachable = 503,
};

struct Response {
  Status status = Status::kOk;
  std::string body;
  std::string type = "application/json";
};

inline Json::Object to_json(const Error& error) {
  return {{"error", error.place.empty() ? error.cause : error.place + ": " + error.cause},
          {"remedy", text_or_null(error.remedy)}};
}

inline Response failure(Status status, const Error& error) {
  return {status, Json(to_json(error)).text()};
}

}  // namespace muster::web
