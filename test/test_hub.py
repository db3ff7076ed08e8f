"""Downloads, from a hub on loopback that notes what it is told."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants, file_download

from pol_stereo_ros.base.errors import InputError
from pol_stereo_ros.io import backbone
from pol_stereo_ros.network.published import checkpoint

TOKEN = "hf_madeUpForThisTest"
CONTENT = b"the weights"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, str(self.headers)))
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", backbone.REVISION)
        self.send_header("ETag", f'"{SHA256}"')
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.status = 200
    server.content = CONTENT
    endpoint = f"http://127.0.0.1:{server.server_port}"
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    for module in (constants, file_download):  # older versions copy it on import
        monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(file_download, "HF_HUB_CACHE", str(tmp_path), raising=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(backbone, "SHA256", SHA256)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("download", "path"),
    [
        (backbone.backbone_path, f"/facebook/dinov2-small/resolve/{backbone.REVISION}/model.safetensors"),
        (lambda: checkpoint.download("S"), "/minimok/s2m2/resolve/main/CH128NTR1.pth"),
    ],
)
def test_a_download_asks_once_for_one_file_and_tells_nothing(hub, download, path):
    assert download().read_bytes() == CONTENT
    assert {asked for asked, _ in hub.requests} == {path}
    for _, headers in hub.requests:
        assert TOKEN not in headers
        assert "torch/" not in headers
    hub.requests.clear()
    assert download().read_bytes() == CONTENT
    assert not hub.requests


def test_a_damaged_prior_is_downloaded_again(hub):
    backbone.backbone_path().write_bytes(b"the weigh")
    assert backbone.backbone_path().read_bytes() == CONTENT


def test_a_prior_that_cannot_be_repaired_is_named_as_damaged(hub):
    backbone.backbone_path().write_bytes(b"the weigh")
    hub.content = b"a login page"
    with pytest.raises(InputError, match="arrives damaged"):
        backbone.backbone_path()
    hub.status = 404
    with pytest.raises(InputError, match="cached prior is damaged, and cannot be downloaded"):
        backbone.backbone_path()


def test_a_users_own_copy_is_never_replaced(hub, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(InputError, match="replace it with https"):
        backbone.backbone_path(str(tmp_path))
    assert not hub.requests


def test_deleting_the_file_that_the_message_names_repairs_a_published_checkpoint(hub):
    path = checkpoint.download("S")
    path.write_bytes(b"the weigh")
    with pytest.raises(InputError, match=f"^{path.resolve()} is damaged"):
        checkpoint.read_tensors(path)
    path.resolve().unlink()
    assert checkpoint.download("S").read_bytes() == CONTENT
