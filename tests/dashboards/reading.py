"""Reading pages as a browser without scripts would."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import httpx

from tests.service_fixtures import ADMIN_TOKEN


class Document(HTMLParser):
    """A page's elements, its text, and the figures that it holds as JSON."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.figures, self._words, self._raw = [], [], [], None
        self.feed(html)
        self.text = re.sub(r"\s+", " ", "".join(self._words))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._raw = dict(attributes).get("type", "code") if tag in ("script", "style") else None

    def handle_endtag(self, tag):
        self._raw = None
        self._words.append(" " * (tag in ("td", "th", "dt", "dd", "div", "p", "pre")))

    def handle_data(self, data):
        if self._raw == "application/json":
            self.figures.append(json.loads(data))
        elif self._raw is None:
            self._words.append(data)

    def find(self, tag, style=None):
        named = [attributes for name, attributes in self.elements if name == tag]
        return [one for one in named if style is None or style in one.get("class", "").split()]

    @property
    def csrf(self):
        return next(field["value"] for field in self.find("input") if field.get("name") == "csrf")


class Visitor(httpx.Client):
    """Keeps cookies. Paths with no leading slash start at the project's page."""

    def __init__(self, project, token=ADMIN_TOKEN):
        super().__init__(timeout=60, verify=False)  # loading certificates is slow, and this is plain HTTP
        self.origin, self.root = project.service.url, f"/projects/{project.name}"
        if token:
            assert self.sign_in(token).status_code == 303

    def request(self, method, url, **options):
        path = url if url.startswith("/") else f"{self.root}/{url}".rstrip("/")
        return super().request(method, self.origin + path, **options)

    def sign_in(self, token, **fields):
        return self.post("/login", data={"csrf": self.read("/login").csrf, "token": token, **fields})

    def read(self, path, status=200, **query):
        response = self.get(path, params=query or None)
        assert response.status_code == status, (path, Document(response.text).text)
        assert response.headers["content-type"].startswith("text/html")
        return Document(response.text)

    def submit(self, path, **fields):
        return self.post(path, data={"csrf": self.read("rules").csrf, **fields})

    def rows(self, path, table, **query):
        response = self.get(path, params={"csv": table, **query})
        assert response.headers["content-type"].startswith("text/csv"), Document(response.text).text
        return list(csv.DictReader(io.StringIO(response.text, newline="")))
