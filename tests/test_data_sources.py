import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from huggingface_hub import constants, hf_hub_url

from legible.data import sources
from legible.data.corpora import load_articles
from legible.data.published import CITATIONS, published
from legible.data.sources import locate
from legible.data.tables import DataError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The files of a server on loopback, which stands in for both the publishers and the hub."""
    files = {}

    class Publisher(BaseHTTPRequestHandler):
        def do_HEAD(self):
            body = files.get(self.path, b"")
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha256(body).hexdigest())
            self.send_header("X-Repo-Commit", sources.CNN_DAILYMAIL[1])
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        table = tmp_path / "sources.csv"
        table.write_text(
            f"file,url,sha256\ntide/ko.csv,{url}/ko.csv,{hashlib.sha256(b'whole').hexdigest()}\n"
        )
        monkeypatch.setattr(sources, "SOURCES", table)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        assert hf_hub_url("a/b", "c").startswith(url), "these tests must not reach the real hub"
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield files
        server.shutdown()


def test_a_download_is_kept_only_when_it_is_whole(served, tmp_path):
    cache = tmp_path / "cache"
    with pytest.raises(DataError, match="404.*data folder as tide/ko.csv"):
        locate("tide", None, cache)
    served["/ko.csv"] = b"who"
    with pytest.raises(DataError, match="hash"):
        locate("tide", None, cache)
    assert not [file for file in cache.rglob("*") if file.is_file()]
    served["/ko.csv"] = b"whole"
    files = locate("tide", None, cache)
    assert [file.read_bytes() for file in files] == [b"whole"]
    served.clear()
    assert locate("tide", None, cache) == files


def test_files_in_the_data_folder_are_taken_as_they_are(served, tmp_path):
    assert locate("flute_ko", tmp_path, tmp_path / "cache") == []
    for file in ("tide/ko.csv", "flute_ko/test.jsonl", "summeval/test.parquet"):
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text("no checksum matches this")
        assert locate(file.split("/")[0], tmp_path, tmp_path / "cache") == [tmp_path / file]


def test_an_unknown_folder_or_name_is_refused(tmp_path):
    with pytest.raises(DataError, match="nowhere: there is no such data folder"):
        locate("sample", tmp_path / "nowhere", tmp_path)
    with pytest.raises(DataError, match="'fluet'.*clear, .*flute, .*goyal, .*reprohum"):
        locate("fluet", None, tmp_path)


def test_the_cnn_subset_is_selected_from_the_hub_by_id(served, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="Could not download abisee/cnn_dailymail"):
        locate("cnn_dailymail", None, tmp_path)
    repository, revision, shards = sources.CNN_DAILYMAIL
    for shard, letters in zip(shards, ["c1", "2", "a3", "d4", "fe"], strict=True):
        rows = [{"article": f"Story {x}.", "highlights": "In short .", "id": x * 40} for x in letters]
        pd.DataFrame(rows).to_parquet(body := io.BytesIO())
        served[f"/datasets/{repository}/resolve/{revision}/{shard}"] = body.getvalue()
    monkeypatch.setattr(sources, "CNN_IDS", tmp_path / "ids.txt")
    sources.CNN_IDS.write_text("\n".join(x * 12 for x in "abcdef"))
    with pytest.raises(DataError, match="5 rows for our 6 ids"):
        locate("cnn_dailymail", None, tmp_path)

    sources.CNN_IDS.write_text("\n".join(x * 12 for x in "acdef"))
    frame = load_articles("cnn_dailymail", locate("cnn_dailymail", None, tmp_path))
    assert frame["id"].tolist() == [x * 40 for x in "acdef"]
    assert frame["split"].tolist() == ["train", "train", "validation", "test", "test"]
    served.clear()
    assert len(load_articles("cnn_dailymail_full", locate("cnn_dailymail_full", None, tmp_path))) == 9


def test_the_package_carries_the_cnn_ids_and_the_published_tables():
    assert len(set(sources.CNN_IDS.read_text().split())) == 20_000 + 1_220 + 1_093
    assert all(len(published(name)) for name in CITATIONS)
    assert published("ribeiro2023_control").set_index("system").loc["score_instruct", "fre_delta"] == 15.1
