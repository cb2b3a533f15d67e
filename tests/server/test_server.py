"""A real server process, over its real socket."""

import itertools
import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

from addon import previews
from addon.previews import Stream
from addon.wire import addresses, launch
from addon.wire.client import Client, ServerError
from addon.wire.framing import Decoder, encode
from addon.wire.messages import (
    PROTOCOL_VERSION,
    Cancel,
    Describe,
    DescribeCapture,
    DescribeSliders,
    Discover,
    Done,
    Dropped,
    Edit,
    ExtractMesh,
    FreeMemory,
    Hello,
    Layer,
    Preview,
    Render,
    Subject,
    TrainScene,
    View,
)
from navinerf_core import model_file
from navinerf_core.cameras import look_at
from navinerf_core.cli.demo import view_of
from navinerf_core.rendering import render

CAMERA = look_at((0, 0, 0), 0.4, size=(64, 64))
VIEW, HEAD = view_of(CAMERA), Subject("heads")
LONG_JOB = ExtractMesh(HEAD, resolution=768)


def exchange(server, data, count):
    """The first replies to raw bytes; fewer if the server hangs up."""
    decoder, replies = Decoder(1 << 20), []
    with socket.create_connection((addresses.HOST, server.port), 30) as raw:
        raw.sendall(data)
        while len(replies) < count and (received := raw.recv(1 << 16)):
            decoder.feed(received)
            replies += iter(decoder.next, None)
    return [reply.body.get("message", reply.type) for reply in replies]


def framed(header):
    return struct.pack("<4sII", b"NNRF", len(header), 0) + header


def until_running(client, ticket):
    while not ticket.progress.fraction:
        client.poll(0.1)
        assert not ticket.reply


def test_a_preview_is_what_the_core_renders(client, heads):
    subject = Subject("heads", 4, 0.5, {"smile": 0.7}, heads.slider_set)
    arrays = client.call(Preview("a", subject, VIEW, refined=True)).arrays
    styles = heads.edit(heads.sample(4, 0.5), {"smile": 0.7})
    expected = render(heads.generator.field(styles), CAMERA)
    assert np.abs(arrays["rgba"].astype(int) - expected.rgba8()).mean() < 0.05
    assert np.abs(arrays["depth"] - expected.depth).mean() < 1e-3


def test_the_newest_preview_wins_on_each_channel(client):
    other = client.send(Preview("other", HEAD, VIEW))
    tickets = [client.send(Preview("a", Subject("heads", seed), VIEW)) for seed in range(50)]
    replies = [client.wait(ticket).reply for ticket in tickets]
    assert replies[-1] == client.wait(other).reply == Done()
    assert replies.count(Dropped()) >= 45


def test_a_draft_interrupts_a_refinement(client):
    slow = client.send(Preview("a", HEAD, view_of(CAMERA.resized(4000, 4000)), refined=True))
    until_running(client, slow)
    assert client.call(Preview("a", HEAD, VIEW)).reply == Done()
    assert slow.reply == Dropped()


def test_a_stream_shows_a_draft_then_the_whole_picture_and_recovers_from_errors(client):
    stream, view, widths = Stream("a"), view_of(CAMERA.resized(300, 300)), []
    for subject in (HEAD, Subject("missing"), HEAD):
        stream.want(Layer(subject, view))
        while not stream.settled:
            client.poll(0.02)
            if stream.advance(client):
                widths.append(stream.frame and stream.frame.view.width)
    assert [width and width == 300 for width in widths] == [False, True, None, False, True]


def test_a_client_that_is_slow_to_look_is_not_given_smaller_drafts(client, monkeypatch):
    monkeypatch.setattr(previews, "_DRAFT_S", 30)
    clock = itertools.count(step=100.0)
    monkeypatch.setattr(previews, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    stream, view, widths = Stream("a"), view_of(CAMERA.resized(900, 900)), []
    while len(widths) < 2:
        stream.want(Layer(Subject("heads", int(next(clock))), view))
        client.poll(0.02)
        if stream.advance(client):
            widths.append(stream.frame.view.width)
    assert widths[1] > widths[0]


def test_jobs_report_progress_and_cancel_while_previews_go_on(client, server):
    running, waiting = client.send(LONG_JOB), client.send(LONG_JOB)
    until_running(client, running)
    with closing(Client(server)) as second:
        assert second.call(Cancel(running.id)).reply == Done()  # not its job, so nothing happens
        assert second.call(Preview("a", HEAD, VIEW)).arrays["rgba"].any()
    for ticket in (waiting, running):
        assert not running.reply
        client.call(Cancel(ticket.id))
        assert client.wait(ticket).reply == Dropped()


def test_a_client_that_leaves_takes_its_job_along(client, server):
    with closing(Client(server)) as leaver:
        until_running(leaver, leaver.send(LONG_JOB))
    short = client.send(ExtractMesh(HEAD, resolution=16))
    reports = []
    assert len(client.wait(short, reports.append).arrays["faces"])
    assert len(reports) < 100


def test_layers_hide_each_other_in_a_render(client, tmp_path):
    far = replace(VIEW, world_from_camera=(CAMERA.world_from_camera * (1, 1, 1, 1.5)).tolist())
    front, behind = Layer(HEAD, VIEW), Layer(Subject("heads", 1), far)
    for name, layers in {"front": [front], "both": [front, behind], "none": []}.items():
        client.call(Render(layers, 64, 64, str(tmp_path / name)))
    alone, both, none = (np.asarray(Image.open(tmp_path / n)) for n in ("front", "both", "none"))
    solid = alone[..., 3] == 255
    np.testing.assert_allclose(both[solid], alone[solid], atol=1)
    assert solid.any() and not none.any()


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (Describe("/no/such.navinerf"), "no model file"),
        (Preview("a", Subject("heads", sliders={"smile": float("nan")}), VIEW), "smile must be"),
        (Preview("a", Subject("heads", slider_set="older"), VIEW), "Reload Model"),
        (Preview("a", HEAD, replace(VIEW, width=10**6)), "limits"),
        (Preview("a", HEAD, replace(VIEW, fx="wide")), "view.fx"),
        (Render([Layer(HEAD, VIEW)], 64, 64, "relative.png"), "absolute path"),
        (ExtractMesh(HEAD, resolution=1024), "from 8 to 768"),
        (Hello(PROTOCOL_VERSION, ""), "first request"),
    ],
)
def test_a_failed_request_gets_its_cause_and_the_server_goes_on(client, request_, cause):
    with pytest.raises(ServerError, match=cause):
        client.call(request_)
    assert "smile" in client.call(Describe("heads")).reply.sliders


def test_malformed_messages_get_errors_on_a_connection_that_goes_on(server):
    unknown = json.dumps({"id": 5, "type": "Format", "body": {}}).encode()
    data = [encode(1, Hello(PROTOCOL_VERSION, server.token)), framed(b"{"), framed(unknown)]
    replies = exchange(server, b"".join([*data, encode(6, Describe("heads"))]), 4)
    expected = ["Welcome", "malformed", "no request 'Format'", "Description"]
    assert [part in reply for part, reply in zip(expected, replies, strict=True)] == [True] * 4


def test_strangers_are_told_why_and_nothing_is_done_for_them(server, tmp_path):
    job = encode(2, Render([], 4, 4, str(tmp_path / "a.png")))
    for opening, cause in {
        b"": "token",
        encode(1, Hello(PROTOCOL_VERSION, "wröng")): "token",
        encode(1, Hello(PROTOCOL_VERSION + 1, server.token)): "same version",
        b"POST / HTTP/1.1\r\n\r\n": "not the NaviNeRF protocol",
        struct.pack("<4sII", b"NNRF", 2**31, 0): "over the limit",
    }.items():
        (reply,) = exchange(server, opening + job, 2)
        assert cause in reply
    assert not list(tmp_path.iterdir())


def test_a_client_that_never_reads_holds_up_nobody(client, server):
    big = view_of(look_at((0, 0, 0), 20, size=(2000, 2000)))
    with socket.create_connection((addresses.HOST, server.port)) as deaf:
        deaf.sendall(encode(1, Hello(PROTOCOL_VERSION, server.token)))
        deaf.sendall(encode(2, Preview("a", HEAD, big)))
        for _ in range(3):
            assert client.call(Preview("a", HEAD, VIEW)).reply == Done()


def test_a_replaced_model_file_is_read_again(client, heads, tmp_path):
    path = tmp_path / "mine.navinerf"
    for count in (3, 2):
        model_file.save(replace(heads, sliders=heads.sliders[:count]), path)
        assert len(client.call(Describe(str(path))).reply.sliders) == count


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps the home folder private by itself")
def test_only_the_user_can_read_the_token(server):
    assert (addresses.shared_folder() / f"{server.port}.json").stat().st_mode & 0o077 == 0


def test_it_listens_on_loopback_only_and_a_killed_servers_address_is_dropped(tmp_path):
    with launch.private_server(sys.executable) as (client, server):
        sockets = psutil.Process(server.process.pid).net_connections()
        (listening,) = [s.laddr for s in sockets if s.status == psutil.CONN_LISTEN]
        assert listening.ip == "127.0.0.1"
        job = client.send(LONG_JOB)
        until_running(client, job)
        server.process.kill()
        with pytest.raises(ServerError, match="lost"):
            client.wait(job)
    addresses.announce(addresses.Address(listening.port, "stale"), tmp_path)
    assert launch.connect(tmp_path) is None
    assert not list(tmp_path.iterdir())


def test_a_taken_port_is_a_one_line_error(server):
    command = [sys.executable, "-m", "server", "--port", str(server.port)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert server in addresses.announced(addresses.shared_folder())


def test_a_scene_is_drawn_while_it_trains_and_kept_when_cancelled(client, ball_photos, tmp_path):
    path = str(tmp_path / "a.navinerf")
    job = client.send(TrainScene(str(ball_photos), path, minutes=9))
    while not (job.live or job.reply):
        client.poll(0.1)
    job.check()
    view = View(**client.call(DescribeCapture(path)).reply.views[0])
    while client.call(Preview("", Subject(path), view)).arrays["rgba"][..., 3].mean() < 200:
        assert not job.reply
    client.send(Cancel(job.id))
    assert client.wait(job).reply == Dropped()
    assert model_file.load(path).kind == client.call(Describe(path)).reply.kind == "scene"
    assert client.call(Preview("", Subject(path), view)).arrays["rgba"][..., 3].mean() > 200
    with pytest.raises(ServerError, match="has no photos"):
        client.call(TrainScene(str(tmp_path), path))
    with pytest.raises(ServerError, match="not made from photos"):
        client.call(DescribeCapture("heads"))


def test_a_cancelled_discovery_goes_on_and_its_set_edits_previews(client, ball_model, tmp_path):
    model, path = str(ball_model), tmp_path / "found.sliders"
    ticket = client.send(Discover(model, str(path), minutes=10, count=2))
    until_running(client, ticket)
    client.send(Cancel(ticket.id))
    assert client.wait(ticket).reply == Dropped()
    assert [file.name for file in tmp_path.iterdir()] == ["found.sliders.checkpoint"]
    client.call(Discover(model, str(path), minutes=1e-6, count=2))  # that time is spent already
    assert list(tmp_path.iterdir()) == [path]

    found = client.call(DescribeSliders(model, str(path))).reply
    assert found.sliders == ["direction_01", "direction_02"]
    edit = Edit(str(path), {"direction_01": 1}, found.slider_set)
    view = view_of(model_file.load(ball_model).generator.camera(0, (32, 32)))
    plain, edited = (
        client.call(Preview("a", Subject(model, edits=edits), view)).arrays["rgba"]
        for edits in ([], [edit])
    )
    assert (plain != edited).any()
    with pytest.raises(ServerError, match="Reload Model"):
        client.call(Preview("a", Subject(model, edits=[replace(edit, slider_set="0")]), view))


def test_a_blend_runs_from_one_seed_to_the_other_and_models_come_back_after_freeing(client):
    def picture(**subject):
        return client.call(Preview("a", Subject("heads", **subject), VIEW)).arrays["rgba"] / 255

    first, last = picture(seed=1), picture(seed=2)
    client.call(FreeMemory())
    start, middle, end = (picture(seed=1, blend_seed=2, blend=b) for b in (0, 0.5, 1))
    np.testing.assert_equal((start, end), (first, last))
    assert 0 < np.abs(middle - first).mean() < np.abs(last - first).mean()
    with pytest.raises(ServerError, match="blend must be"):
        picture(blend=float("nan"))
