"""What can go wrong round a real server. None may lose work, hang a client or end the server."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest
import torch

from addon.wire import addresses, launch
from addon.wire.client import ServerError
from addon.wire.framing import encode
from addon.wire.messages import (
    PROTOCOL_VERSION,
    Cancel,
    Describe,
    Discover,
    Done,
    ExtractMesh,
    Hello,
    Layer,
    Preview,
    Render,
    Subject,
    TrainScene,
)
from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.capture.datasets import read_dataset
from navinerf_core.cli.demo import view_of
from navinerf_core.progress import silent
from navinerf_core.scenes.training import train

CAMERA = look_at((0, 0, 0), 0.4, size=(64, 64))
HEAD, FRAME = Subject("heads"), Preview("", Subject("heads"), view_of(CAMERA))

limits = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a running process")


@pytest.fixture(scope="module")
def own():
    """A client and its server's process, which is not the one that other tests share."""
    with launch.private_server(sys.executable, "cpu") as (client, server):
        yield client, psutil.Process(server.process.pid)


@contextmanager
def limited(process, resource, most):
    before = process.rlimit(resource)
    process.rlimit(resource, (most, before[1]))
    yield
    process.rlimit(resource, before)


def until(client, ticket, condition):
    deadline = time.monotonic() + 120
    while not condition():
        client.poll(0.001)
        assert not ticket.reply and time.monotonic() < deadline


@limits
def test_a_full_disk_is_named_and_leaves_the_earlier_files_whole(own, ball_model, tmp_path):
    client, process = own
    view = view_of(CAMERA.resized(200, 200))
    jobs = [
        Render([Layer(HEAD, view)], 200, 200, str(tmp_path / "a.png")),
        ExtractMesh(HEAD, 32, path=str(tmp_path / "a.glb")),
        Discover(str(ball_model), str(tmp_path / "a.sliders"), 0.002, 2),
    ]
    for job in jobs:
        client.call(job)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with limited(process, psutil.RLIMIT_FSIZE, 300):
        for job in jobs:
            with pytest.raises(
                ServerError, match=r"/a\.\w+.* could not be written: File too large"
            ):
                client.call(job)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert client.call(jobs[0]).reply == Done()


@limits
def test_running_out_of_memory_fails_that_request_alone(own):
    client, process = own
    client.call(ExtractMesh(HEAD, 16))
    with limited(process, psutil.RLIMIT_AS, process.memory_info().vms + (150 << 20)):
        huge = replace(FRAME, view=view_of(CAMERA.resized(5000, 5000)))
        for request in (ExtractMesh(HEAD, 768), huge):
            with pytest.raises(ServerError, match="ran out of memory"):
                client.call(request)
        assert client.call(FRAME).arrays["rgba"].any()


def test_a_kill_while_drawing_saving_and_training_loses_nothing(ball_photos, tmp_path):
    """The second run is killed in the middle of the save that Cancel starts."""
    out = tmp_path / "ball.navinerf"
    job = TrainScene(str(ball_photos), str(out), minutes=9)
    with launch.private_server(sys.executable, "cpu") as (client, server):
        training = client.send(job)
        until(client, training, lambda: training.live)
        client.call(Cancel(training.id))
        client.wait(training)

        training = client.send(job)
        until(client, training, lambda: training.live)
        drawing = client.send(
            replace(FRAME, view=view_of(CAMERA.resized(4000, 4000)), refined=True)
        )
        client.send(Cancel(training.id))
        until(client, training, lambda: any(tmp_path.glob(".*draft*")))
        server.process.kill()
        for ticket in (drawing, training):
            with pytest.raises(ServerError, match="lost"):
                client.wait(ticket)
    assert model_file.load(out).kind == "scene"
    assert torch.load(f"{out}.checkpoint")["trainer"]["trainer"]["steps"] > 0
    train(
        read_dataset(ball_photos),
        out,
        0.001,
        "fast",
        torch.device("cpu"),
        silent,
        with_report=False,
    )
    assert model_file.load(out).kind == "scene" and not list(tmp_path.glob("*.checkpoint"))
    assert not list(tmp_path.glob(".*"))


def test_a_client_that_is_killed_leaves_its_training_saved(server, client, ball_photos, tmp_path):
    out = tmp_path / "a.navinerf"
    code = f"""
from addon.wire import addresses, launch, messages
client = launch.connect(addresses.shared_folder())
ticket = client.send(messages.TrainScene({str(ball_photos)!a}, {str(out)!a}, 9))
client.wait(ticket, lambda _: ticket.live and print(flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as other:
        assert other.stdout.readline()
        assert client.call(FRAME).arrays["rgba"].any()
        other.kill()
    client.call(ExtractMesh(HEAD, 16))  # jobs run in turn
    assert client.call(Describe(str(out))).reply.kind == "scene"
    assert out.with_name("a.navinerf.checkpoint").exists()


def test_spoiled_and_cut_off_messages_end_their_own_connection_at_most(server, client):
    rng, hello = np.random.default_rng(0), encode(1, Hello(PROTOCOL_VERSION, server.token))
    whole = np.frombuffer(encode(2, replace(FRAME, view=view_of(CAMERA.resized(8, 8)))), np.uint8)
    for attempt in range(200):
        spoiled = whole.copy()
        spoiled[rng.integers(len(whole), size=attempt % 3)] = rng.integers(256, size=attempt % 3)
        data = (
            rng.bytes(99) if attempt % 5 == 0 else spoiled[: rng.integers(2 * len(whole))].tobytes()
        )
        with socket.create_connection((addresses.HOST, server.port), 30) as raw, suppress(OSError):
            raw.sendall(hello * (attempt % 7 > 0) + data)
            raw.shutdown(socket.SHUT_WR)
            while raw.recv(1 << 16):
                pass
    assert client.call(FRAME).reply == Done()


@pytest.mark.parametrize("field", ["fx", "cx", "far", "world_from_camera"])
def test_a_camera_that_is_not_a_number_is_refused(client, field):
    value = [[float("nan")] * 4] * 4 if field == "world_from_camera" else float("nan")
    with pytest.raises(ServerError, match="not finite"):
        client.call(replace(FRAME, view=replace(FRAME.view, **{field: value})))


def test_a_model_that_is_cut_off_or_moved_under_a_client_is_named_and_comes_back(client, tmp_path):
    path, whole = tmp_path / "a.navinerf", model_file.BUNDLED["heads"].read_bytes()
    frame = replace(FRAME, subject=Subject(str(path)))
    path.write_bytes(whole)
    before = client.call(frame).arrays["rgba"]
    path.write_bytes(whole[:-9])
    with pytest.raises(ServerError, match="cut short"):
        client.call(frame)
    path.unlink()
    with pytest.raises(ServerError, match="no model file"):
        client.call(frame)
    path.write_bytes(whole)
    np.testing.assert_array_equal(client.call(frame).arrays["rgba"], before)
