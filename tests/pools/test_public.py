"""Public pools, from a loopback server with made-up files in the shape of the real ones."""

import hashlib
import io
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

from nerfwatch.errors import NerfwatchError
from nerfwatch.questions import pool_files, with_graders
from nerfwatch.questions.pools import POOLS, load_pool

FIRST, SECOND = "1" * 40, "2" * 40
GPQA = (
    "Question,Correct Answer,Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Record ID\n"
)
GPQA += "".join(f'"Made up\nnumber {n}?",None ,007,NA,1.10,rec{n}\n' for n in range(40))


def parquet(**columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


def aime(answer):
    return parquet(problem_idx=[1, 2], problem=["One?", "Two?"], answer=[answer, 0])


class Hub(BaseHTTPRequestHandler):
    """Like the real hub, it names the commit and then redirects to storage."""

    def do_GET(self):
        hub, parts = self.server, self.path.split("/")
        hub.requests += 1
        content = hub.files.get(tuple(parts[2:])) if parts[1] == "storage" else b""
        self.send_response(302 if parts[1] == "datasets" else 200 if content else 404)
        if parts[1] == "datasets":
            commit = hub.head if parts[5] == "main" else parts[5]
            self.send_header("X-Repo-Commit", commit)
            self.send_header("Location", f"/storage/{parts[3]}/{commit}")
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.files = {(f"aime_{year}", FIRST): aime(70) for year in (2025, 2026)}
    server.files["gpqa",] = GPQA.encode()
    server.head, server.requests = FIRST, 0
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(pool_files, "user_cache_path", lambda name: tmp_path / "cache")
    change_file(monkeypatch, "gpqa-diamond", location=f"{server.url}/storage/gpqa")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def change_file(monkeypatch, pool, **changes):
    [source] = POOLS[pool]
    monkeypatch.setitem(POOLS, pool, (replace(source, file=replace(source.file, **changes)),))


def test_gpqa_is_protected_and_its_options_are_shuffled_the_same_way_every_time(monkeypatch):
    change_file(monkeypatch, "gpqa-diamond", sha256=hashlib.sha256(GPQA.encode()).hexdigest())
    questions, _ = load_pool("gpqa-diamond")
    assert "".join(question.target for question in questions[:12]) == "BACDABABDBDB"
    for question in with_graders(questions, None):
        assert question.protected
        assert question.choices["ABCD".index(question.target)] == "None"
        assert set(question.choices) == {"None", "007", "NA", "1.10"}


def test_a_download_that_differs_from_its_published_hash_is_refused_and_not_kept(tmp_path):
    with pytest.raises(NerfwatchError, match=r"pinned edition .* not 41d1213cd7a4"):
        load_pool("gpqa-diamond")
    assert not (tmp_path / "cache").exists()


def test_mmlu_pro_is_the_same_2000_whatever_the_order_of_its_rows(hub, monkeypatch, tmp_path):
    def rows(ids):
        return parquet(
            question_id=ids,
            question=[f"Number {n}?" for n in ids],
            options=[list("qrstuvwxyz")] * len(ids),
            answer_index=[n % 10 for n in ids],
        )

    content = rows(list(range(2500)))
    hub.files["MMLU-Pro", POOLS["mmlu-pro"][0].file.revision] = content
    change_file(monkeypatch, "mmlu-pro", sha256=hashlib.sha256(content).hexdigest())
    (copy := tmp_path / "copy.parquet").write_bytes(rows(list(range(2500))[::-1]))
    questions, _ = load_pool("mmlu-pro")
    assert len(questions) == 2000
    assert all(asked.target == "ABCDEFGHIJ"[int(asked.id[-1])] for asked in questions)
    assert load_pool("mmlu-pro", local=copy)[0] == questions


def test_matharena_keeps_rational_answers_and_leaves_aime_out(hub):
    hub.files["final_answer_comps", FIRST] = parquet(
        competition=["aime/aime_2025", *["hmmt/hmmt_feb_2025"] * 4],
        problem_idx=[1, 1, 2, 3, 4],
        problem=["Made up?"] * 5,
        answer=["70", "-\\frac{9}{4}", "2\\sqrt{3}", "103", "2,5"],
    )
    questions = with_graders(load_pool("matharena")[0], None)
    assert [question.id for question in questions] == ["hmmt-feb-2025-01", "hmmt-feb-2025-03"]


def test_pins_keep_a_study_on_its_first_download(hub, tmp_path):
    questions, pins = load_pool("aime")
    assert [question.target for question in questions] == ["70", "0", "70", "0"]
    assert len({question.id for question in questions}) == 4
    hub.files |= {(f"aime_{year}", SECOND): aime(71) for year in (2025, 2026)}
    hub.head, hub.requests = SECOND, 0

    assert load_pool("aime", pins=pins) == (questions, pins)
    assert hub.requests == 0
    for cached in (tmp_path / "cache").rglob("*.parquet"):
        cached.write_bytes(b"damaged")
    assert load_pool("aime", pins=pins) == (questions, pins)
    assert load_pool("aime")[0][0].target == "71"


def test_a_local_copy_needs_no_network_and_is_held_to_its_pin(hub, tmp_path):
    for year in (2025, 2026):
        (tmp_path / f"aime_{year}.parquet").write_bytes(aime(5))
    _, pins = load_pool("aime", local=tmp_path)
    (tmp_path / "aime_2026.parquet").write_bytes(aime(6))
    with pytest.raises(NerfwatchError, match=r"aime_2026\.parquet: this is not the pinned edition"):
        load_pool("aime", pins=pins, local=tmp_path)
    assert hub.requests == 0


def test_each_fault_gives_one_line_with_the_next_step(monkeypatch, tmp_path):
    (wrong := tmp_path / "wrong.csv").write_bytes(b"Record ID,Question\nrec1,Why?\n")
    (gap := tmp_path / "gap.csv").write_bytes(GPQA.replace("1.10,rec1\n", ",rec1\n").encode())
    monkeypatch.setattr(pool_files, "MAX_DOWNLOAD_BYTES", 10)
    for message, name, options in [
        ("Use one of: gpqa-diamond", "gpqa", {}),
        ("status 404.*local copy", "matharena", {}),
        (r"over \d+ MB", "aime", {}),
        ("not a pin", "aime", {"pins": {"aime_2025.parquet": "../x"}}),
        (r"aime_2025\.parquet", "aime", {"local": wrong}),
        ('no column "Correct Answer"', "gpqa-diamond", {"local": wrong}),
        ("line 4: a value is missing", "gpqa-diamond", {"local": gap}),
    ]:
        with pytest.raises(NerfwatchError, match=message):
            load_pool(name, **options)
