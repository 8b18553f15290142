"""A folder served on loopback as S3, as Google Cloud Storage and as a web site, with faults."""

import io
import json
import os
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

KEY, SECRET = "MADEUPKEYFORTESTS", "made/up+secret/for+tests"


def environment(endpoint):
    """This process's, but with made-up keys, and with nothing left for a client to look up."""
    foreign = re.compile(r"AWS_|GOOGLE_|GCE_|CLOUD_STORAGE_|AZURE_|.*_PROXY$", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if not foreign.match(name)} | {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_ENDPOINT_URL": endpoint,  # with which pyarrow does not ask for a bucket's region
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "*",
    }


@contextmanager
def serving(root):
    """Each folder in `root` is a bucket. Meanwhile, this process has the `environment` above."""
    before = dict(os.environ)
    with Store(Path(root)) as store:
        threading.Thread(target=store.serve_forever, args=[0.01], daemon=True).start()
        wanted = environment(store.endpoint)
        os.environ.clear()
        os.environ.update(wanted)
        try:
            yield store
        finally:
            store.shutdown()
            os.environ.clear()
            os.environ.update(before)


class Store(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = root
        self.address = f"127.0.0.1:{self.server_port}"
        self.endpoint = f"http://{self.address}"
        self.breaks = lambda request: False  # whether to hang up halfway through a file
        self.refuses = lambda request: False  # with an error that S3's clients do not retry
        self.bytes_sent = 0
        self.parts = {}

    def handle_error(self, request, client_address):
        """Clients may hang up."""


def _tags(**values):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in values.items())


def _time_of(path):
    return datetime.fromtimestamp(path.stat().st_mtime, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def _unchunked(stream):
    chunks = []
    while size := int(stream.readline().partition(b";")[0], 16):
        chunks.append(stream.read(size))
        stream.readline()
    while stream.readline().strip():  # trailers
        pass
    return b"".join(chunks)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def answer(self):
        url = urlsplit(self.path)
        name, self.query = unquote(url.path), dict(parse_qsl(url.query, keep_blank_values=True))
        if name.startswith("/web/"):
            return self.send_file(self.server.root / name.removeprefix("/web/"))
        if found := re.fullmatch(r"(?:/download)?/storage/v1/b/(\w+)/o(?:/(.*))?", name):
            return self.as_google(*found.groups(""))
        body = self.body()
        if f"Credential={KEY}/" not in self.headers.get("Authorization", ""):
            return self.fail(403, "InvalidAccessKeyId")
        if self.server.refuses(self):
            return self.fail(403, "AccessDenied")
        bucket, _, key = name[1:].partition("/")
        if not (folder := self.server.root / bucket).is_dir():
            return self.fail(404, "NoSuchBucket")
        if not key:
            return self.send(200, self.listing(folder) if self.command == "GET" else "")
        if self.command in ("GET", "HEAD"):
            return self.fail(404, "NoSuchKey") if key[-1] == "/" else self.send_file(folder / key)
        return self.change(folder / key, key[-1] == "/", body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = _unchunked(self.rfile)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_wrapped = "aws-chunked" in self.headers.get("Content-Encoding", "")
        return _unchunked(io.BytesIO(body)) if is_wrapped else body

    def change(self, path, is_folder, body):
        upload, parts = self.query.get("uploadId"), self.server.parts
        if "uploads" in self.query:
            parts[upload := uuid.uuid4().hex] = {}
            kind = "InitiateMultipartUploadResult"
            return self.send(200, f"<{kind}>{_tags(UploadId=upload)}</{kind}>")
        if self.command == "DELETE":
            parts.pop(upload) if upload else path.unlink(missing_ok=True)
            return self.send(204)
        if "partNumber" in self.query:
            parts[upload][int(self.query["partNumber"])] = body
            return self.send(200)
        if upload:  # like S3, it joins whichever parts the client lists
            numbers = re.findall(rb"<PartNumber>(\d+)<", body)
            body = b"".join(parts[upload][int(number)] for number in numbers)
        if not is_folder:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(body)
        return self.send(200, "<CompleteMultipartUploadResult/>" if upload else "")

    def listing(self, folder):
        prefix, entries = self.query.get("prefix", ""), {}
        for path in sorted(folder.rglob("*")):
            key = path.relative_to(folder).as_posix()
            if not path.is_file() or not key.startswith(prefix):
                continue
            if self.query.get("delimiter") and "/" in key[len(prefix) :]:
                key = key[: key.index("/", len(prefix)) + 1]
                entries[key] = f"<CommonPrefixes>{_tags(Prefix=key)}</CommonPrefixes>"
            else:
                facts = _tags(Key=key, Size=path.stat().st_size, LastModified=_time_of(path))
                entries[key] = f"<Contents>{facts}</Contents>"
        head = _tags(IsTruncated="false", KeyCount=len(entries))
        return f"<ListBucketResult>{head}{''.join(entries.values())}</ListBucketResult>"

    def as_google(self, bucket, key):
        path = self.server.root / bucket / key
        if self.query.get("alt") == "media" or not path.is_file():
            return self.send_file(path)
        facts = {"bucket": bucket, "name": key, "generation": "1", "updated": _time_of(path)}
        return self.send(200, json.dumps(facts | {"size": str(path.stat().st_size)}))

    def send_file(self, path):
        if not path.is_file():
            return self.fail(404, "NoSuchKey")
        size = path.stat().st_size
        first, last, headers = 0, size - 1, {"Last-Modified": formatdate(path.stat().st_mtime)}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            first, last = int(wanted[1]), min(int(wanted[2] or last), last)
            headers["Content-Range"] = f"bytes {first}-{last}/{size}"
        count = last + 1 - first
        self.start(206 if wanted else 200, count, headers)
        if self.command == "GET" and count > 1 and self.server.breaks(self):
            count, self.close_connection = count // 2, True
        if self.command == "GET" and count > 0:
            with path.open("rb") as file, suppress(ConnectionError):
                self.server.bytes_sent += count
                self.connection.sendfile(file, first, count)
        return None

    def fail(self, status, code):
        self.send(status, f"<Error>{_tags(Code=code, Message=code)}</Error>")

    def send(self, status, text=""):
        self.start(status, len(text.encode()), {})
        if self.command != "HEAD":
            self.wfile.write(text.encode())

    def start(self, status, length, headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, "ETag": '"0"', **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
