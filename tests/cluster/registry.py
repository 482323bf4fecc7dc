"""A registry on this node's address, whose tags can move."""

import hashlib
import io
import json
import os
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"


class Repository:
    """Starts from one of the images that were built here."""

    def __init__(self, name):
        self.name = name
        with tarfile.open(f"{os.environ['NODES']}/images/{name}.tar") as tar:
            files = {it.name: tar.extractfile(it).read() for it in tar if it.isfile()}
        self.blobs = {f"sha256:{name.split('/')[-1]}": data for name, data in files.items()}
        self.manifest = json.loads(self.blobs[json.loads(files["index.json"])["manifests"][0]["digest"]])
        self.tagged = None

    def store(self, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.blobs[digest] = data
        return {"digest": digest, "size": len(data)}

    def push(self, label, change=None):
        """Points the tag at the same files under another label, and gives the new digest. `change` edits the binary."""
        config = json.loads(self.blobs[self.manifest["config"]["digest"]])
        config["config"]["Labels"] = {"build": label}
        layers = list(self.manifest["layers"])
        if change:
            layers.append({"mediaType": LAYER, **self.store(self.layer_with_binary(change))})
            config["rootfs"]["diff_ids"].append(layers[-1]["digest"])
        stored = {**self.manifest["config"], **self.store(json.dumps(config).encode())}
        self.tagged = self.store(json.dumps({**self.manifest, "config": stored, "layers": layers}).encode())["digest"]
        return self.tagged

    def layer_with_binary(self, change):
        with tarfile.open(fileobj=io.BytesIO(self.blobs[self.manifest["layers"][0]["digest"]])) as old:
            entry = old.getmember("bin/quorumbench")
            binary = change(old.extractfile(entry).read())
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as new:
            new.addfile(entry, io.BytesIO(binary))
        return layer.getvalue()


@contextmanager
def serving(*repositories):
    """Gives the registry's name. Every repository has the tag `main`."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, name, kind, reference = self.path.split("?")[0].split("/")
            (repository,) = (it for it in repositories if it.name == name)
            digest = repository.tagged if reference == "main" else reference
            self.send_response(200)
            self.send_header("Content-Type", MANIFEST if kind == "manifests" else "application/octet-stream")
            self.send_header("Content-Length", str(len(repository.blobs[digest])))
            self.send_header("Docker-Content-Digest", digest)
            self.end_headers()
            return repository.blobs[digest]

        def log_message(self, *_):
            pass

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    # Both nodes know that this address speaks plain HTTP.
    with ThreadingHTTPServer((os.environ["ADDRESS"], 5000), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"{os.environ['ADDRESS']}:5000"
        finally:
            server.shutdown()
