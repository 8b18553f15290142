"""Names of remote files, which never show the credentials that they may hold."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+"
# A password may have slashes and at signs in it. Except in S3, a colon that only digits follow
# starts a port.
_USER = r"(?:(?<=[sS]3://)[^/:@?]*:|[^/:@?[]*:(?!\d*[/?]))[^@]*(?:@[^/?@]*)*|[^/?]*"
_URL = re.compile(rf"({_SCHEME})://(?:({_USER})@)?([^/?]*)(.*)", re.DOTALL)
_URL_IN_TEXT = re.compile(rf"{_SCHEME}://[^\s'\"]*")
_URL_AS_PATH = re.compile(rf"({_SCHEME}):[/\\](?!/)")  # pathlib merges the two slashes
# In an object's name, any other question mark is a wildcard.
_QUERY = re.compile(r"\?(?=[\w.-]+=)")


class Url(str):
    """As a string, it is the URL without its user, password and query. Messages may show that."""

    scheme: str
    user: str  # with any password, as it was written
    host: str
    path: str
    query: str

    def __new__(cls, text: str) -> "Url":
        found = _URL.fullmatch(text)
        assert found is not None
        scheme, user, host, rest = found.groups("")
        scheme = scheme.lower()
        is_web = scheme in ("http", "https")
        path, *query = rest.split("?", 1) if is_web else _QUERY.split(rest, maxsplit=1)
        self = super().__new__(cls, f"{scheme}://{host}{path}")
        self.scheme, self.user, self.host, self.path = scheme, user, host, path
        self.query = "".join(query)
        return self

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")

    def with_path(self, path: str) -> "Url":
        """Another file of the same server, with the same credentials."""
        other = str.__new__(Url, f"{self.scheme}://{self.host}{path}")
        vars(other).update(vars(self), path=path)
        return other

    def hiding_credentials(self, message: str) -> str:
        """A library's message, which may quote the URL or parts of it."""
        message = without_credentials(message)
        for secret in filter(None, [self.query, *self.user.split(":", 1)]):
            for spelling in (secret, unquote(secret)):
                message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
        return message


def without_credentials(text: str, names: Iterable[str] = ()) -> str:
    """`text` may quote `names`, whose URLs may have spaces in them."""
    for found in filter(None, map(_URL.search, names)):
        text = text.replace(found[0], Url(found[0]))
    return _URL_IN_TEXT.sub(lambda found: Url(found[0]), text)


def concealed(value: Any) -> Any:
    """A parameter's value, which is safe to print: a `Url` if it spells one."""
    is_url = type(value) is str and _URL.fullmatch(value) and isinstance(located(value), Url)
    return Url(value) if is_url else value


def local_path(name: str | os.PathLike[str], role: str) -> str:
    if isinstance(path := located(name), Url):
        raise ValueError(f"{role} must be a local path, not {path}")
    return path


def located(name: str | os.PathLike[str]) -> str:
    """A `Url`, or else a local path with its `~` expanded."""
    if isinstance(name, PurePath) and (found := _URL_AS_PATH.match(str(name))):
        raise ValueError(f"give a URL as a string: a Path has lost a slash of its {found[1]}://")
    name = os.fspath(name)
    if not isinstance(name, str) or not _URL.fullmatch(name):
        return os.path.expanduser(name)
    url = name if isinstance(name, Url) else Url(name)
    if url.scheme == "file" and url.host in ("", "localhost"):
        from urllib.request import url2pathname

        return url2pathname(name.partition("://")[2].removeprefix(url.host))
    return url
