"""wandb: real offline run files, and the online calls against a loopback stand-in for its GraphQL service."""

import gzip
import json
import os
import re
import socket
import struct
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from support.common import BIN, in_new_process, serving

pytestmark = pytest.mark.slow

SYSTEMS = ["--systems", "ngram,cnn:max_epochs=3"]
BLOCK_BYTES, HEADER_BYTES = 32_768, 7


def read_run(folder):
    """A .wandb file is a LevelDB log of protobuf records, after a 7-byte header."""
    content, at, pending, records = next(folder.glob("*.wandb")).read_bytes(), HEADER_BYTES, b"", []
    while at + HEADER_BYTES <= len(content):
        if (left := BLOCK_BYTES - at % BLOCK_BYTES) < HEADER_BYTES:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pending += content[at + HEADER_BYTES : (at := at + HEADER_BYTES + length)]
        if kind in (1, 4):  # whole, or the last part
            records.append(Record.FromString(pending))
            pending = b""
    return records


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def environment(**changes):
    return {name: value for name, value in os.environ.items() if name != "WANDB_MODE"} | changes


def offline_runs():
    return sorted(Path("results/clips/wandb").glob("offline-run-*"))


class Service(BaseHTTPRequestHandler):
    """Answers with every field that the client's queries ask for."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.received.append((self.path, body))
        request = json.loads(body) if self.path == "/graphql" else {}
        self.send_response(self.status)
        reply = json.dumps({"data": self.answer(request.get("query", ""), request.get("variables") or {})}).encode()
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_PUT = do_POST

    def answer(self, query, variables):
        upload = f"http://{self.headers['Host']}/upload"
        project = {"id": "p", "name": "speechtox", "entity": {"id": "e", "name": "team"}}
        if "upsertBucket" in query:
            bucket = {
                "id": "b",
                "name": variables.get("name"),
                "displayName": variables.get("displayName"),
                "project": project,
            }
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": upload} for name in variables["files"]]
            return {"createRunFiles": {"runID": "b", "uploadHeaders": [], "files": files}}
        if "createArtifact(" in query:
            return {"createArtifact": {"artifact": {"id": "a", "state": "COMMITTED", "artifactSequence": {}}}}
        if "allViews" in query:
            saved = variables_of(self, "upsertView")[-1]
            node = {"id": "v", "displayName": saved["displayName"], "spec": saved["spec"], "updatedAt": "2025-01-01"}
            return {"project": {"allViews": {"edges": [{"node": node}]}}}
        if "upsertView" in query:
            return {
                "upsertView": {
                    "view": {"id": "v", "name": variables["name"], "updatedAt": "2025-01-01"},
                    "inserted": True,
                }
            }
        viewer = {"id": "u", "entity": "team", "username": "team", "flags": "{}", "teams": {"edges": []}}
        return {"viewer": viewer, "serverInfo": {"features": []}, "project": None, "model": None}

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    handler = type("Handler", (Service,), {"received": [], "status": 200})
    with serving(handler) as address:
        handler.environment = environment(WANDB_BASE_URL=address, WANDB_API_KEY="0" * 40)
        yield handler


def variables_of(service, operation):
    requests = [json.loads(body) for path, body in service.received if path == "/graphql"]
    return [request["variables"] for request in requests if operation in request["query"]]


def test_logged_out_runs_are_offline_complete_private_and_can_be_synced(clips_table, service):
    logged_out = environment(WANDB_BASE_URL=service.environment["WANDB_BASE_URL"])
    for _ in range(2):
        assert in_new_process("bench", clips_table, *SYSTEMS, env=logged_out, stdin=subprocess.DEVNULL).returncode == 0
    assert not service.received
    runs = {next(r.run.job_type for r in run if r.HasField("run")): run for run in map(read_run, offline_runs())}
    assert (len(offline_runs()), set(runs)) == (3, {"ngram", "cnn:max_epochs=3", "comparison"})
    network = runs["cnn:max_epochs=3"]
    start = next(record.run for record in network if record.HasField("run"))
    assert start.run_group == "clips"
    assert {"system": "cnn:max_epochs=3", "profile": "quick", "seed": 0}.items() <= values(start.config.update).items()
    history = [values(record.history.item) for record in network if record.HasField("history")]
    assert [row["epoch"] for row in history if "curve_official_dev_macro_f1" in row] == [1, 2, 3]
    assert any(key.startswith("confusion_test") for row in history for key in row)
    assert any(values(record.summary.update).get("test_macro_f1") == 1 for record in runs["ngram"])
    names = {name for record in network for name in values(record.summary.update)} | {k for row in history for k in row}
    assert all(re.fullmatch(r"[_a-zA-Z]\w*", name.partition("/")[0], re.ASCII) for name in names)
    stored = b"".join(file.read_bytes() for run in offline_runs() for file in run.rglob("*") if file.is_file())
    assert b'"macro_f1"' in stored
    assert b"dreadful" not in stored

    subprocess.run([BIN / "wandb", "sync", *offline_runs()], env=service.environment, check=True, timeout=120)
    assert len({each["name"] for each in variables_of(service, "upsertBucket") if each.get("name")}) == 3


def test_logged_in_runs_go_online_and_a_workspace_is_saved(clips_table, service):
    done = in_new_process("bench", clips_table, *SYSTEMS, env=service.environment)
    assert "team/speechtox" in done.stderr
    assert {each["jobType"] for each in variables_of(service, "upsertBucket") if each.get("jobType")} == {
        "ngram",
        "cnn:max_epochs=3",
        "comparison",
    }
    assert any(b"test_macro_f1" in body for path, body in service.received if path.endswith("file_stream"))
    assert not any(b"dreadful" in body or clips_table.parents[1].name.encode() in body for _, body in service.received)

    done = in_new_process("dashboard", clips_table, env=service.environment)
    assert "/team/speechtox?nw=" in done.stdout, done.stderr
    assert all(name in variables_of(service, "upsertView")[0]["spec"] for name in ("test_macro_f1", "curve_official"))

    replaced = next(each["name"] for each in variables_of(service, "upsertBucket") if each.get("jobType") == "ngram")
    in_new_process("bench", clips_table, "--systems", "ngram", "--rerun", env=service.environment)
    in_new_process("dashboard", clips_table, env=service.environment)
    first, *later = variables_of(service, "upsertView")
    assert [each.get("id") for each in (first, *later)] == [None, "v", "v"]
    assert (replaced in first["spec"], replaced in later[0]["spec"]) == (False, True)
    assert all(setting in later[-1]["spec"] for setting in ('"maxRuns":500', "leaderboard"))

    in_new_process("bench", clips_table, *SYSTEMS, "--upload-clips", env=service.environment)
    assert any(b"T2dnUw" in body for _, body in service.received)


def test_a_wandb_failure_loses_nothing(clips_table, service):
    service.status = 401
    done = in_new_process("bench", clips_table, "--systems", "ngram", env=service.environment)
    assert (done.returncode, "wandb failed" in done.stderr, "1.000" in done.stdout) == (0, True, True)
    service.status = 200
    done = in_new_process("bench", clips_table, "--systems", "ngram", env=service.environment)
    assert ("Running" in done.stderr, "team/speechtox" in done.stderr) == (False, True)


INTERRUPTED = """
import sys, speechtox
from speechtox.systems.early_stopping import KeepBest

start = KeepBest.on_train_epoch_start
def stopping(self, trainer, module):
    if len(self.history) == 2:
        raise KeyboardInterrupt
    start(self, trainer, module)
KeepBest.on_train_epoch_start = stopping
speechtox.bench(sys.argv[1], systems="cnn:max_epochs=3")
"""


def test_curves_come_while_it_trains_and_a_resumed_run_is_the_same_run(clips_table, service):
    inherited = service.environment | {"WANDB_RUN_ID": "theirs"}
    subprocess.run([sys.executable, "-c", INTERRUPTED, clips_table], env=inherited, capture_output=True, timeout=200)
    assert not list(Path("results/clips/records").glob("cnn*"))
    assert any(
        b"curve_official_dev_macro_f1" in body for path, body in service.received if path.endswith("file_stream")
    )
    in_new_process("bench", clips_table, *SYSTEMS, env=inherited)
    runs = {(each["jobType"], each["name"]) for each in variables_of(service, "upsertBucket") if each.get("jobType")}
    assert len(runs) == len({name for _, name in runs} - {"theirs"}) == 3


def test_a_run_of_the_users_own_stays_open_and_ours_go_online(clips_table, service):
    program = (
        "import sys, speechtox, wandb; run = wandb.init(project='theirs')\n"
        "speechtox.bench(sys.argv[1], systems='ngram'); assert wandb.run is run; run.log({'a': 1}); run.finish()"
    )
    subprocess.run([sys.executable, "-c", program, clips_table], env=service.environment, check=True, timeout=200)
    assert not offline_runs()
    assert "ngram" in {each.get("jobType") for each in variables_of(service, "upsertBucket")}


def test_a_service_that_does_not_answer_leaves_offline_runs(clips_table):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        unreachable = environment(WANDB_BASE_URL=f"http://127.0.0.1:{silent.getsockname()[1]}", WANDB_API_KEY="0" * 40)
        done = in_new_process("bench", clips_table, *SYSTEMS, env=unreachable)
    assert (done.stderr.count("does not answer"), len(offline_runs())) == (1, 3)
