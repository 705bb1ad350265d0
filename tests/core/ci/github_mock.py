"""The part of GitHub's REST API that a check uses, with its paging, limits and refusals."""

import re
from urllib.parse import parse_qs, urlsplit

from tests.service.webhooks.loopback import Answer, Loopback

TOKEN = "ghs_token-for-tests"
BOT = "github-actions[bot]"
NOT_ACCESSIBLE = Answer(403, {"message": "Resource not accessible by integration", "status": "403"})
NOT_FOUND = Answer(404, {"message": "Not Found", "status": "404"})


def primary_limit(reset):
    headers = {"x-ratelimit-limit": 1000, "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset}
    return Answer(403, {"message": "API rate limit exceeded for installation ID 1."}, headers)


def secondary_limit(status, **headers):
    headers = {"x-ratelimit-remaining": 900} | {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(status, {"message": "You have exceeded a secondary rate limit."}, headers)


def invalid(resource, message):
    errors = [{"resource": resource, "code": "unprocessable", "message": message}]
    return Answer(422, {"message": "Validation Failed", "errors": errors, "status": "422"})


class GitHubMock(Loopback):
    """Pull request 7 of acme/lib. `interruptions` maps a method and the end of a path to the answers given first."""

    def __init__(self, head):
        super().__init__()
        self.head, self.login, self.read_only = head, BOT, False
        self.comments, self.statuses, self.interruptions = [], [], {}
        self.links_to = self.url
        self.env = {"GITHUB_API_URL": f"{self.url}/api/v3", "GITHUB_TOKEN": TOKEN, "GITHUB_REPOSITORY": "acme/lib"}

    def add_comment(self, login, body):
        self.comments.append({"id": 1000 + len(self.comments), "user": login and {"login": login}, "body": body})
        return self.comments[-1]

    def answer(self, request):
        url = urlsplit(request.path)
        for (method, ending), answers in self.interruptions.items():
            if answers and request.method == method and url.path.endswith(ending):
                return answers.pop(0)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials", "status": "401"})
        if self.read_only and request.method != "GET":
            return NOT_ACCESSIBLE
        if url.path == "/api/v3/user":
            return NOT_ACCESSIBLE if self.login.endswith("[bot]") else Answer(200, {"login": self.login})
        match request.method, *re.sub("^/api/v3/(repos/acme/lib|repositories/1)/", "", url.path).split("/"):
            case "GET", "pulls", "7":
                return Answer(200, {"number": 7, "head": {"sha": self.head}})
            case "GET", "issues", "7", "comments":
                return self._page({name: int(value) for name, [value] in parse_qs(url.query).items()})
            case "POST", "issues", "7", "comments":
                return self._too_long(request) or Answer(201, self.add_comment(self.login, request.json["body"]))
            case "PATCH", "issues", "comments", number:
                return self._too_long(request) or self._edit(int(number), request.json["body"])
            case "POST", "statuses", sha:
                return self._set_status(sha, request.json)
        return NOT_FOUND

    def _page(self, query):
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        pages = {"prev": page - 1, "next": page + 1 if page * size < len(self.comments) else 0}
        path = f"{self.links_to}/api/v3/repositories/1/issues/7/comments"
        links = ", ".join(f'<{path}?per_page={size}&page={n}>; rel="{rel}"' for rel, n in pages.items() if n)
        return Answer(200, self.comments[(page - 1) * size : page * size], {"Link": links} if links else {})

    def _too_long(self, request):
        too_long = len(request.json["body"]) > 65_536
        return too_long and invalid("IssueComment", "Body is too long (maximum is 65536 characters)")

    def _edit(self, number, body):
        """Write access is enough to edit anyone's comment."""
        [comment] = [comment for comment in self.comments if comment["id"] == number]
        comment["body"] = body
        return Answer(200, comment)

    def _set_status(self, sha, status):
        if status["state"] not in ("error", "failure", "pending", "success") or len(status["description"]) > 140:
            return invalid("Status", "state or description is invalid")
        self.statuses.append(status | {"sha": sha})
        return Answer(201, status)
